"""An installed package, packed as a wheel again. An index may hold a stranger's package of the same name."""

import base64
import csv
import hashlib
import io
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import Distribution
from importlib.util import find_spec
from pathlib import Path

from packaging.utils import canonicalize_name

# What an installer adds. `direct_url.json` may also hold a private address.
INSTALLER_FILES = ("RECORD", "INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json", "uv_build.json")


def repack(distribution: Distribution, packages: Iterable[str] = ()) -> tuple[str, bytes]:
    """The wheel's name and content. `packages` are taken from where they are imported, even if that is a checkout."""
    stem = f"{canonicalize_name(distribution.name).replace('-', '_')}-{distribution.version}"
    files = dict(_recorded(distribution)) | {name: file for top in packages for name, file in _package_files(top)}
    content = {name: file.read_bytes() for name, file in sorted(files.items()) if "__pycache__" not in name}
    metadata = next(name for name in content if name.endswith(".dist-info/WHEEL")).removesuffix("WHEEL")
    tag = next(line for line in content[f"{metadata}WHEEL"].decode().splitlines()[::-1] if line.startswith("Tag:"))
    content[f"{metadata}RECORD"] = _record(content, f"{metadata}RECORD")
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as wheel:
        for name, data in content.items():
            entry = zipfile.ZipInfo(name)  # Its date is fixed, so the same code gives the same bytes.
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return f"{stem}-{tag.split()[1]}.whl", archive.getvalue()


def _recorded(distribution: Distribution) -> Iterator[tuple[str, Path]]:
    editable = '"editable"' in (distribution.read_text("direct_url.json") or "")
    for file in distribution.files or ():
        is_metadata = file.parts[0].endswith(".dist-info")
        # Scripts are written again on installing, and an editable install's files only point to its checkout.
        if file.name not in INSTALLER_FILES if is_metadata else not (editable or file.parts[0] == ".."):
            yield file.as_posix(), Path(str(file.locate()))


def _package_files(top: str) -> Iterator[tuple[str, Path]]:
    spec = find_spec(top)
    for folder in map(Path, spec.submodule_search_locations or () if spec else ()):
        for file in folder.rglob("*"):
            relative = file.relative_to(folder.parent)
            if file.is_file() and not any(part.startswith(".") for part in relative.parts):
                yield relative.as_posix(), file


def _record(content: Mapping[str, bytes], own_name: str) -> bytes:
    text = io.StringIO()
    rows = csv.writer(text)
    for name, data in content.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        rows.writerow([name, f"sha256={digest}", len(data)])
    rows.writerow([own_name, "", ""])
    return text.getvalue().encode()
