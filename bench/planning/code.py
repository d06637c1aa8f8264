"""A user's code as text: what names it, and which modules its import statements point to."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.content import content_key
from bench.files import key_of


@dataclass(frozen=True)
class Code:
    """A model's modules as they were when the run began, by their path from the model's folder."""

    sources: dict[str, bytes] = field(default_factory=dict, repr=False)
    """Jobs run these bytes, so the files may be edited while a run goes on."""
    imported: dict[str, str] = field(default_factory=dict)
    """A name for the content of each file that loading the class really imported."""


def _tree(node: Any) -> Any:
    """Empty fields are left out, since each version of Python adds some."""
    if isinstance(node, ast.AST):
        fields = {name: _tree(value) for name, value in ast.iter_fields(node) if _is_set(name, value)}
        return [type(node).__name__, fields]
    return [_tree(item) for item in node] if isinstance(node, list) else repr(node)


def _is_set(field: str, value: Any) -> bool:
    return bool(value) if field == "is_lazy" else value is not None and value != []


def syntax_key(source: bytes) -> str:
    """A name for a module that comments and formatting do not change."""
    try:
        return key_of(_tree(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return key_of(source.hex())


def current_key(file: Path) -> str | None:
    """A name for what a module or another file holds now. None if it is gone."""
    if not file.is_file():
        return None
    return syntax_key(file.read_bytes()) if file.suffix == ".py" else content_key(file)


def _nodes(source: bytes) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return []


def stated_imports(source: bytes, package: str) -> Iterator[str]:
    """Every module that an import statement may mean, with its parents, whether or not the statement runs."""
    names = []
    for node in _nodes(source):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parents = package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
            base = ".".join(filter(None, [*parents, node.module]))
            names += [f"{base}.{alias.name}" for alias in node.names]
    for parts in (name.split(".") for name in names):
        yield from (".".join(parts[:depth]) for depth in range(1, len(parts) + 1) if parts[0])


def modules_beside(file: Path) -> dict[str, Path]:
    """By module name, the files in a script's folder that its import statements lead to. The script's name is ""."""
    found, waiting = {"": file}, list(stated_imports(file.read_bytes(), ""))
    while waiting:
        name = waiting.pop()
        stem = file.parent.joinpath(*name.split("."))
        for module, package in ((stem / "__init__.py", name), (stem.with_suffix(".py"), name.rpartition(".")[0])):
            if name not in found and module.is_file():
                found[name] = module
                waiting += stated_imports(module.read_bytes(), package)
    return found


def outside_bases(file: Path, class_name: str) -> list[str]:
    """The names of the classes that one stands on, and that neither its script nor a module beside it defines."""
    leads_to: dict[str, list[str]] = {}
    for node in (node for module in modules_beside(file).values() for node in _nodes(module.read_bytes())):
        if isinstance(node, ast.ClassDef):
            leads_to.setdefault(node.name, [ast.unparse(base).rpartition(".")[2] for base in node.bases])
        elif isinstance(node, ast.alias) and node.asname:
            leads_to.setdefault(node.asname, [node.name])

    def followed(name: str) -> list[str]:
        return [end for base in leads_to.pop(name) for end in followed(base)] if name in leads_to else [name]

    return followed(class_name)
