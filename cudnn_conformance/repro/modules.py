"""Modules read as source, never imported, and what the names in them stand for."""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from importlib.util import find_spec, resolve_name
from pathlib import Path

from ..cases import Case
from .scopes import bound_names
from .simplify import simplified
from .source import Source


@dataclass(frozen=True)
class Import:
    module: str
    attribute: str | None
    name: str  # what it is called where it is imported


@dataclass(frozen=True)
class Definition:
    module: "Module"
    name: str


Symbol = Definition | Import


class Module:
    def __init__(self, name: str, source: Source, package: str = "") -> None:
        self.name, self.source = name, source
        self.docstring = ast.get_docstring(source.tree) or ""
        self.imports: dict[str, Import] = {}
        self.statements: dict[ast.stmt, set[str]] = {}  # each with the names that it defines
        for node in source.tree.body[bool(self.docstring) :]:
            if isinstance(node, ast.Import | ast.ImportFrom):
                self.imports |= {found.name: found for found in imports_of(node, package)}
            elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
                self.statements[node] = set(bound_names([node]))


class Project:
    """The packages that a script copies from. It imports all others."""

    def __init__(self, packages: Collection[str], case: Case) -> None:
        self.packages, self.case = packages, case
        self.modules: dict[str, Module] = {}

    def module(self, name: str) -> Module:
        if name not in self.modules:
            path = path_of(name)
            if path is None:
                raise ModuleNotFoundError(f"there is no source for the module {name}")
            package = name if path.stem == "__init__" else name.rpartition(".")[0]
            source = simplified(path.read_text(encoding="utf-8"), self.case)
            self.modules[name] = Module(name, source, package)
        return self.modules[name]

    def look_up(self, module: Module, name: str) -> Symbol | Module | None:
        """Follow a global through every import to its origin. A builtin has none."""
        if any(name in names for names in module.statements.values()):
            return Definition(module, name)
        found = module.imports.get(name)
        if found is None or found.module.partition(".")[0] not in self.packages:
            return found
        if found.attribute is None:
            return self.module(found.module)
        origin = self.module(found.module) if path_of(found.module) else module
        exported = self.look_up(origin, found.attribute) if origin is not module else None
        return exported or self.module(f"{found.module}.{found.attribute}")


def imports_of(node: ast.Import | ast.ImportFrom, package: str) -> Iterator[Import]:
    for alias in node.names:
        if isinstance(node, ast.Import):
            yield Import(alias.name, None, alias.asname or alias.name.partition(".")[0])
        else:
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield Import(module, alias.name, alias.asname or alias.name)


def path_of(module: str) -> Path | None:
    """`find_spec` would import the packages around a submodule, and a framework with them."""
    top, *inner = module.split(".")
    spec = find_spec(top)
    if spec is None or not inner:
        return Path(spec.origin) if spec and spec.origin else None
    stems = (Path(folder, *inner) for folder in spec.submodule_search_locations or ())
    paths = (path for stem in stems for path in (stem / "__init__.py", stem.with_suffix(".py")))
    return next(filter(Path.is_file, paths), None)
