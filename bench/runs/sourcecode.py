"""Which source files a model is made of, found without importing them."""

import ast
import hashlib
import sysconfig
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from bench.files import key_of

_BENCH = Path(__file__).parents[1]
_INSTALLED = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "platstdlib", "purelib", "platlib")]


def _imports(source: bytes, package: str) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parents = package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
            base = ".".join(filter(None, [*parents, node.module]))
            names += [f"{base}.{alias.name}" for alias in node.names]
    return names


def _inspect(file: Path, package: str) -> tuple[str, list[str]]:
    source = file.read_bytes()
    return hashlib.sha256(source).hexdigest(), _imports(source, package)


# A module is imported once per process, so it is hashed once: a later edit is not the code that runs.
_inspect_module = cache(_inspect)


@cache
def _root_of(top: str, trusted: frozenset[str], beside: Path | None) -> Path | None:
    """The folder that holds a top-level module, unless it is a third-party library."""
    if beside and ((beside / f"{top}.py").is_file() or (beside / top / "__init__.py").is_file()):
        return beside
    try:
        spec = find_spec(top)
    except (ImportError, ValueError):
        return None
    if spec is None or not (spec.submodule_search_locations or (spec.origin or "").endswith(".py")):
        return None
    root = Path(next(iter(spec.submodule_search_locations or [str(spec.origin)]))).resolve().parent
    installed = any(root.is_relative_to(folder) for folder in _INSTALLED) or root.name.endswith("-packages")
    return root if top in trusted or not installed else None


def source_files(module: str | Path, trusted: frozenset[str]) -> dict[str, tuple[Path, str]]:
    """By module name, the file and checksum of a module or script and of all that it imports.

    Libraries are left out, except for the `trusted` packages: the harness and those that provide models.
    """
    found: dict[str, tuple[Path, str]] = {}
    beside, waiting = None, ["bench.model"]
    if isinstance(module, Path):
        digest, imported = _inspect(module, "")
        found[""], beside = (module, digest), module.parent
        waiting += imported
    else:
        waiting.append(module)
    while waiting:
        parts = waiting.pop().split(".")
        root = _root_of(parts[0], trusted, beside) if parts[0] else None
        for depth in range(1, len(parts) + 1) if root else ():
            name, stem = ".".join(parts[:depth]), Path(str(root), *parts[:depth])
            # The public API names the whole harness, of which a model uses little.
            if name in found or stem == _BENCH:
                continue
            for file, package in ((stem / "__init__.py", name), (stem.with_suffix(".py"), name.rpartition(".")[0])):
                if file.is_file():
                    digest, imported = _inspect_module(file, package)
                    found[name] = (file, digest)
                    waiting += imported
                    break
    return found


def source_key(module: str | Path, trusted: frozenset[str] = frozenset({"bench"})) -> str:
    return key_of({name: digest for name, (_, digest) in source_files(module, trusted).items()})
