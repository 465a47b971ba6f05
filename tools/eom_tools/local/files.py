"""A model's files, from a folder, the Hugging Face cache or the Hub."""

from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, LocalEntryNotFoundError


def model_file(model: str, name: str) -> Path:
    """Return the file `name` of a model folder or Hub repository. A cached file costs no request."""
    if Path(model).is_dir():
        path = Path(model, name)
        if not path.is_file():
            raise FileNotFoundError(f"The model folder {model} has no {name}.")
        return path
    try:
        cached = try_to_load_from_cache(model, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, name))
    except HFValidationError:
        raise ValueError(f"{model!r} is neither a folder nor a Hugging Face model name.") from None
    except LocalEntryNotFoundError as error:
        raise ConnectionError(
            f"{model} is not cached and Hugging Face did not serve it: "
            "check the name and the connection, or pass a folder that holds the model."
        ) from error
    except HfHubHTTPError as error:
        status = error.response.status_code
        refusal = FileNotFoundError if status == 404 else OSError
        raise refusal(f"Hugging Face did not serve {name} of {model} (HTTP {status}).") from error
