"""The folder of an upgrade, which the same command can finish later."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...host.files import replacing
from ...records.folder import RUN_FILE, FolderError
from ..gate.rendering import VERDICT_FILE

PLAN = "upgrade.json"
BEFORE, AFTER = "before", "after"
CANNOT_TELL = 2


def has_side(folder: Path, side: str) -> bool:
    return (folder / side / RUN_FILE).exists()


def earlier_plan(folder: Path, plan: dict[str, Any]) -> dict[str, Any] | None:
    """If a side is there to go on from. Anything else that holds a result is refused."""
    if not folder.exists() or not any(folder.iterdir()):
        return None
    try:
        earlier = json.loads((folder / PLAN).read_bytes())
        differing = [key for key in plan if earlier[key] != plan[key]]
    except (OSError, ValueError, LookupError, TypeError):
        raise FolderError(f"{folder} is not empty; name a new folder") from None
    if (folder / VERDICT_FILE).exists() and not is_in_doubt(folder):
        raise FolderError(f"{folder} already holds a verdict; name a new folder")
    if not (has_side(folder, BEFORE) or has_side(folder, AFTER)):
        return None
    if differing:
        was = json.dumps(earlier[differing[0]])
        raise FolderError(
            f"{folder} was begun with the {differing[0]} {was}; repeat that, or name a new folder"
        )
    return earlier


def is_in_doubt(folder: Path) -> bool:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return json.loads((folder / VERDICT_FILE).read_bytes())["exit_code"] == CANNOT_TELL
    return False


def forget_a_doubt(folder: Path) -> None:
    """The candidate runs again. A baseline may have taken a reboot to get, so it stays."""
    if is_in_doubt(folder):
        cleared(folder / AFTER)
        (folder / VERDICT_FILE).unlink()


def begin(folder: Path, plan: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / PLAN) as file:
        file.write(json.dumps({"format": 1} | plan, indent=2).encode() + b"\n")


def cleared(folder: Path) -> Path:
    """Of what a run left that was cut off."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.parent.mkdir(exist_ok=True)
    return folder
