"""The user's own modules that a graph is built from, and the installed packages that they import."""

import ast
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path


@dataclass
class Sources:
    """The code that an export takes along, and what that code needs.

    Attributes:
        files: Each source file, by its path in the export.
        imported: The modules that those files import from installed packages.
        mentioned: Other files that the code names.
    """

    files: dict[str, Path] = field(default_factory=dict)
    imported: set[str] = field(default_factory=set)
    mentioned: set[str] = field(default_factory=set)


def find_sources(modules: Iterable[str], folder: Path, provided: Iterable[str]) -> Sources:
    """Follow the imports of `modules`, looking in `folder` first. Packages in `provided` count as installed."""
    sources, pending, seen, provided = Sources(), list(modules), set(), set(provided)
    while pending:
        name = pending.pop()
        top = name.partition(".")[0]
        if name in seen or top in sys.stdlib_module_names:
            continue
        seen.add(name)
        roots = [] if top in provided else _own_roots(top, folder)
        if not roots:
            sources.imported.add(name)
            continue
        # A module's packages run too, and what was loaded by a computed name is in `sys.modules`.
        pending += [name.rpartition(".")[0] or top]
        pending += [loaded for loaded in list(sys.modules) if name == top and loaded.startswith(f"{top}.")]
        for relative, file in _files(name, roots):
            sources.files[relative] = file
            tree = ast.parse(file.read_bytes(), file)
            pending += _imports(tree, ".".join(Path(relative).parent.parts))
            sources.mentioned.update(_mentions(tree, (folder, file.parent)))
    return sources


def _own_roots(top: str, folder: Path) -> list[Path]:
    """The folders from which `top` is imported; none if it is installed, or absent."""
    local = PathFinder.find_spec(top, [str(folder)])
    # A mere folder of that name gives way to an installed package, as it does on import.
    spec = local if local and local.origin else (None if top == "__main__" else find_spec(top)) or local
    if spec is None:
        return []
    places = spec.submodule_search_locations or ([spec.origin] if spec.origin and spec.has_location else [])
    roots = [Path(place).parent for place in places]
    return [root for root in roots if root.name not in ("site-packages", "dist-packages")]


def _files(name: str, roots: Iterable[Path]) -> Iterator[tuple[str, Path]]:
    stem = name.replace(".", "/")
    for root in roots:
        for relative in (f"{stem}/__init__.py", f"{stem}.py"):
            if (root / relative).is_file():
                yield relative, root / relative
                return


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def _mentions(tree: ast.AST, folders: Iterable[Path]) -> set[str]:
    texts = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    names = {text for text in texts if text.strip("./") and len(text) < 200 and not text.endswith(".py")}
    return {name for name in names for folder in folders if os.path.isfile(folder / name)}
