"""A model's files, from a folder, the Hugging Face cache or the Hub."""

from pathlib import Path

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import (
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    OfflineModeIsEnabled,
)
from huggingface_hub.utils import httpx  # type: ignore[attr-defined]  # exported lazily


def model_file(model: str, name: str) -> Path:
    """Return the file `name` of a model folder or Hub repository. A cached file costs no request."""
    if Path(model).is_dir():
        path = Path(model, name)
        if not path.is_file():
            raise FileNotFoundError(f"The model folder {model} has no {name}.")
        return path
    try:
        cached = try_to_load_from_cache(model, name)
        return Path(cached if isinstance(cached, str) else _download(model, name))
    except HFValidationError:
        raise ValueError(f"{model!r} is neither a folder nor a Hugging Face model name.") from None


def _download(model: str, name: str) -> str:
    try:
        # Fails at once when offline, where the download would log retries for half a minute.
        get_hf_file_metadata(hf_hub_url(model, name))
        return hf_hub_download(model, name)
    except HfHubHTTPError as error:
        status = error.response.status_code
        refusal = FileNotFoundError if status == 404 else OSError
        raise refusal(f"{model} is no folder, and Hugging Face did not serve its {name} (HTTP {status}).") from error
    except (httpx.TransportError, LocalEntryNotFoundError, OfflineModeIsEnabled) as error:
        raise ConnectionError(
            f"{model} is not cached and Hugging Face cannot be reached: "
            "connect once to download it, or pass a folder that holds the model."
        ) from error
