"""Data files: found under the user's `--data`, or fetched from their publisher and cached."""

import hashlib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import httpx

_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class DataFile:
    """A published file.

    `name` is its relative path, such as `gsm8k/train.jsonl`. `url` names a fixed revision, and `sha256`
    is None only where no checksum is known.
    """

    name: str
    url: str
    sha256: str | None


def locate(file: DataFile, data: Path | None = None) -> Path:
    """The path of `file`: `data` itself or a file under it, else a checked copy in the cache.

    The user's own data is never checksummed, and nothing is downloaded when `data` is given.
    """
    if data is None:
        return _cached(file)
    if found := find(file.name, data):
        return found
    raise FileNotFoundError(f"{data} holds no {Path(file.name).name}. Fetch {file.url} and put it there.")


def find(name: str, data: Path) -> Path | None:
    """`data` if it is a file, else the file called `name` in that folder or up to three levels below."""
    data = data.expanduser()
    if data.is_file():
        return data
    if not data.is_dir():
        raise FileNotFoundError(f"{data}: there is no such file or folder.")
    parts = Path(name).parts
    tails = ["/".join(parts[start:]) for start in range(len(parts))]
    for pattern in [*tails, *("*/" * depth + tail for tail in tails for depth in (1, 2, 3))]:
        matches = sorted(path for path in data.glob(pattern) if path.is_file())
        if len(matches) > 1:
            raise ValueError(f"{data} holds both {matches[0]} and {matches[1]}. Give --data the one to use.")
        if matches:
            return matches[0]
    return None


def _cache_folder() -> Path:
    if chosen := os.environ.get("EOM_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "langgraph-eom"


def _cached(file: DataFile) -> Path:
    path = _cache_folder() / "data" / file.name
    if not path.is_file():
        _download(file, path)
    elif not _intact(file, path):
        raise ValueError(
            f"{path} fails its SHA-256 check. Delete it to fetch it again, or use it as it is with --data."
        )
    return path


def _download(file: DataFile, path: Path) -> None:
    advice = f"Fetch it yourself and save it as {path}, or give --data its folder."
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        partial = Path(scratch) / path.name
        try:
            with (
                httpx.stream("GET", file.url, follow_redirects=True, timeout=_TIMEOUT_SECONDS) as response,
                partial.open("wb") as target,
            ):
                if not response.is_success:
                    raise OSError(f"Could not download {file.url} (HTTP {response.status_code}). {advice}")
                target.writelines(response.iter_bytes())
        except httpx.HTTPError as error:
            raise OSError(f"Could not download {file.url} ({error}). {advice}") from None
        if not _intact(file, partial):
            raise OSError(f"The download of {file.url} fails its SHA-256 check, {file.sha256}. {advice}")
        partial.replace(path)


def _intact(file: DataFile, path: Path) -> bool:
    with path.open("rb") as content:
        return file.sha256 in (None, hashlib.file_digest(content, "sha256").hexdigest())
