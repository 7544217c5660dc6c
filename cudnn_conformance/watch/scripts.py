"""The short script in a saved call's folder."""

from pathlib import Path

from ..backends.common import Settings
from ..host.privacy import anonymous
from ..numerics import FAULTS
from ..ops.saved_calls import SavedCall, read_call
from ..repro.folder import save
from ..repro.script import NoScript, Run, Script


def write_script(folder: Path, call: SavedCall) -> Path | None:
    """Without the values, only an error is worth one, which then draws its own."""
    facts, is_error = call.facts, call.facts["kind"] in FAULTS
    if facts["without_values"] and not is_error:
        return None
    where = f"cuDNN {facts['cudnn']}, {facts['gpu']}" if facts["gpu"] else "CPU"
    device, is_forward = "gpu" if facts["gpu"] else "cpu", facts["pass"] == "fwd"
    try:
        call = call if facts["without_values"] else read_call(folder)
        script = Script(
            Run(call.case, ("fwd",) if is_forward else call.case.passes, view=call.view),
            Settings(device, "torch", deterministic=facts["deterministic"], find=facts["find"]),
            bounds_for=lambda *_: {},
            failure=anonymous(f"{call.case}\n{facts['reason']}"),
            versions=f"torch {facts['torch']}, {where}",
            kind=facts["kind"],
            saved=call.arrays or None,
            compares=not is_error,
            judges_only_some=True,
        )
        return save(folder, script.text(), {})
    except (NoScript, OSError, ValueError):  # the call itself is still told of
        return None
