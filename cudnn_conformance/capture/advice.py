"""What to make of an error that names no shape."""

import re
from collections.abc import Iterator

from ..libcudnn.status import BEFORE_9, PREFIX, Status, find_status

HOW_TO_CAPTURE = (
    "To get the shape, run the program under:",
    "  cudnn-conformance capture -o cases.txt -- COMMAND",
    "and then:",
    "  cudnn-conformance run --cases cases.txt",
)
DOCTOR = "`cudnn-conformance doctor` examines the installation."
# The first that a status contains.
MEANINGS = {
    "ALLOC": "Memory ran out, which is no defect of cuDNN's.",
    "SUBLIBRARY": f"A part of cuDNN is missing, or of another version. {DOCTOR}",
    "NOT_INITIALIZED": f"cuDNN could not start: a full GPU, or an unfit driver. {DOCTOR}",
    "BAD_PARAM": "cuDNN was given an invalid argument, such as an empty tensor, or shapes or types "
    "that do not fit each other.",
    "NOT_SUPPORTED": "The call is valid, but cuDNN has no kernel for it: often a size past 65,535 "
    "or 2^31, or an unusual type or layout.",
    "EXECUTION_FAILED": "A kernel could not be launched, or an earlier one failed. Launches are "
    "asynchronous, so the call that reports this may be innocent.",
    "MAPPING_ERROR": "cuDNN could not reach the GPU's memory, mostly after a kernel had failed.",
    "INTERNAL_ERROR": "cuDNN failed inside itself. A full GPU and an earlier kernel's failure are "
    "the usual causes.",
}
NO_ENGINE = "No engine would run a convolution: for want of memory, or as none supports its shape."
BAD_KERNEL = "A kernel failed, and a later call noticed. It need not be one of cuDNN's."
STRAY_WRITE = "An engine wrote outside its buffers. `run --engines all` on its case names it."
NO_PLAN = (
    "NVIDIA's frontend found no engine for a graph, which in PyTorch is attention. This cuDNN does "
    "not support its sizes, type or mask on this GPU, or cannot load its runtime compiler, NVRTC."
)
FAILED_ATTENTION = (
    "cuDNN's attention had a plan, but could not run it, and PyTorch dropped the reason. A size "
    "past a kernel's limit, a full GPU and an earlier kernel's failure are the usual causes."
)
NO_HEURISTICS = (
    "NVIDIA's frontend asked cuDNN for a graph's engines, and the query failed. The graph is not "
    f"supported, or a part of cuDNN could not be loaded. {DOCTOR}"
)
FAILED_LAUNCH = (
    "TensorFlow's call of cuDNN failed; the status is in an earlier line of its log. A full GPU "
    "and an earlier kernel's failure are the usual causes."
)
# Errors that come without a status.
PHRASES = {
    **dict.fromkeys(("unable to find an engine", "find a valid cudnn algorithm"), NO_ENGINE),
    **dict.fromkeys(("no algorithm worked", "failed to get convolution algorithm"), NO_ENGINE),
    **dict.fromkeys(("out-of-bounds write in conv", "redzone mismatch"), STRAY_WRITE),
    "canuse32bitindexmath": "PyTorch's own check refused a tensor of 2^31 elements or more.",
    "plan failed with a cudnnexception": "A harmless warning: PyTorch went on to another engine.",
    **dict.fromkeys(("poolbackward launch failed", "poolforward launch failed"), BAD_KERNEL),
    **dict.fromkeys(("illegal memory access", "misaligned address"), BAD_KERNEL),
    **dict.fromkeys(
        (
            *("cudnn version incompatibility", "loaded runtime cudnn library"),
            *("unable to load any of {libcudnn", "could not load library libcudnn"),
            *("cannot load symbol cudnn", "could not locate cudnn"),
            "dnn library initialization failed",
        ),
        f"cuDNN could not be loaded, or is not the version that the framework needs. {DOCTOR}",
    ),
    **dict.fromkeys(("no execution plans support", "no execution plans built"), NO_PLAN),
    "no valid engine configs": NO_PLAN,
    **dict.fromkeys(("mha_graph.execute(", "mha_graph->execute("), FAILED_ATTENTION),
    "heuristic_query_failed": NO_HEURISTICS,
    "launch failure : input shape": FAILED_LAUNCH,
    "cudnn frontend error": "NVIDIA's frontend could not build or run a graph of cuDNN's.",
}
STATUS_WORDS = ("cudnn_status_", "cudnn status: ")
MOST_LINES_TRIED = 100
STATUSES = [PREFIX + name for name in (*Status.__members__, *BEFORE_9.values())]
WRAPPED_STATUS = re.compile(r"\s*".join(PREFIX) + r"[A-Z_\r\n]{1,80}")


def explanation(text: str) -> str | None:
    """Of the first status in the text, or else of a phrase."""
    text = WRAPPED_STATUS.sub(rejoined, text, MOST_LINES_TRIED)
    lower = text.lower()
    for line in lines_with_a_status(text, lower):
        if status := find_status(line):
            meaning = next((m for word, m in MEANINGS.items() if word in status), "")
            return f"{status}: {meaning}".rstrip(": ")
    # Without white space, a phrase may have been wrapped anywhere.
    words = lower.encode(errors="replace").translate(None, b" \t\r\n")
    names_cudnn = b"cudnn" in words  # one search that spares many
    tried = (phrase for phrase in PHRASES if names_cudnn or "cudnn" not in phrase)
    return next((PHRASES[p] for p in tried if p.replace(" ", "").encode() in words), None)


def rejoined(status: re.Match[str]) -> str:
    """The longest status that the lines spell, as the next line may begin with capitals anyway."""
    joined = "".join(status[0].split())
    name = max(filter(joined.startswith, STATUSES), key=len, default="")
    return name + "\n" * status[0].endswith("\n") if name not in status[0] else status[0]


def lines_with_a_status(text: str, lower: str) -> Iterator[str]:
    for word in STATUS_WORDS:
        end = 0
        for _ in range(MOST_LINES_TRIED):
            if (at := lower.find(word, end)) < 0:
                break
            begin = max(text.rfind("\n", 0, at) + 1, at - 1000)
            yield (line := text[begin : at + 1000].partition("\n")[0])
            end = max(begin + len(line), at + 1)
