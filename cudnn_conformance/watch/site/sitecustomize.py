"""Python imports this at start-up, as `watch` puts its folder on PYTHONPATH.

It waits for the program to import PyTorch, and must itself run under any Python 3.
"""

import json
import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
SETTINGS = os.environ.get("CUDNN_CONFORMANCE_WATCH")


def lend(name: str, folder: object) -> str:
    """Under a name of its own, as the program may have another package of that name."""
    spec = ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    sys.modules[name] = module_from_spec(spec)
    return name


def start_watching() -> None:
    settings = json.loads(SETTINGS or "")
    try:
        package = lend("_cudnn_conformance", HERE.parents[1])
        references = lend("_cudnn_conformance_reference", settings["references"])
        import_module(f"{package}.watch.inside.wrapping").install(settings, references)
    except Exception as error:  # the program runs all the same
        why = f"{type(error).__name__}: {error}, under Python {sys.version.split()[0]}"
        if Path(settings["tallies"]).is_dir():
            Path(settings["tallies"], f"{os.getpid()}.unwatched").write_bytes(ascii(why).encode())


class AfterTorch:
    """Finds nothing by itself. The loader that the others find gets one more step."""

    is_finding = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "torch" or self.is_finding:
            return None
        self.is_finding = True
        try:
            spec: Any = find_spec(name)
        finally:
            self.is_finding = False
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_watch(module: Any) -> None:
                load(module)
                if module.__name__ == name:
                    start_watching()

            spec.loader.exec_module = load_and_watch
        return spec


sys.path[:] = [entry for entry in sys.path if Path(entry) != HERE]
try:
    theirs = PathFinder.find_spec("sitecustomize")
    if theirs and theirs.loader:
        sys.modules["sitecustomize"] = module_from_spec(theirs)
        theirs.loader.exec_module(sys.modules["sitecustomize"])
finally:
    if SETTINGS and "torch" in sys.modules:
        start_watching()
    elif SETTINGS:
        sys.meta_path.insert(0, AfterTorch())
