"""Many containers have no compiled Python files, and can get none. That doubles each start."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path


def is_compiled_at_each_start(package: str) -> bool:
    spec = find_spec(package)
    if not (spec and spec.origin and spec.cached) or Path(spec.cached).exists():
        return False
    return sys.dont_write_bytecode or not os.access(Path(spec.origin).parent, os.W_OK)


def with_bytecode_in(folder: str, variables: dict[str, str]) -> dict[str, str]:
    return variables | {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
