"""Run as a script, starts a worker under another interpreter.

It lends that interpreter this package alone: the folder around it may be another environment's
site-packages.
"""

import runpy
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path

if __name__ == "__main__":
    folder = Path(__file__).parents[1]
    spec = ModuleSpec(folder.name, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    sys.modules[folder.name] = module_from_spec(spec)
    runpy.run_module(f"{folder.name}.workers.serve", run_name="__main__")
