"""Running the suites from any folder, with this project's configuration and plugins alone."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from .cache import cache_folder

PACKAGE = Path(__file__).parents[1]
# A wheel carries the suites inside the package; a checkout has them beside it.
ROOT = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
COMMAND_VARIABLE = "CUDNN_CONFORMANCE_COMMAND"  # how the user started the run, for rerun commands


def pytest_command(arguments: Sequence[str]) -> list[str]:
    suites, cache = ROOT / "suites", cache_folder()
    files = (Path(argument.partition("::")[0]) for argument in arguments)
    names_a_suite = any(
        file.suffix == ".py" and file.resolve().parent == suites.resolve() for file in files
    )
    return [
        *(sys.executable, "-P", "-m", "pytest", *([] if names_a_suite else [str(suites)])),
        *("-c", str(ROOT / "pytest.ini"), "--rootdir", str(ROOT), "--confcutdir", str(ROOT)),
        *(("-p", "pytest_benchmark.plugin") if "--speed" in arguments else ()),
        *(("-o", f"cache_dir={cache}") if cache else ("-p", "no:cacheprovider")),
        *("-p", "xdist", *arguments),
    ]


def pytest_environment() -> dict[str, str]:
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")
    }
    own = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", COMMAND_VARIABLE: "cudnn-conformance run"}
    return inherited | own
