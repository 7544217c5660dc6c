"""What to make of an error that names no shape."""

from collections.abc import Iterator

from ..libcudnn.status import find_status

CAPTURE = "cudnn-conformance capture -o cases.txt -- COMMAND"
REPLAY = "cudnn-conformance run --cases cases.txt"
DOCTOR = "`cudnn-conformance doctor` examines the installation."
MEMORY = "Memory ran out, which is no defect of cuDNN's."
# The first that a status contains.
MEANINGS = {
    "ALLOC": MEMORY,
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
}
STATUS_WORDS = ("cudnn_status_", "cudnn status: ")
MOST_LINES_TRIED = 100


def explanation(text: str) -> str | None:
    """Of the first status in the text, or else of a phrase."""
    lower = text.lower()
    for line in lines_with_a_status(text, lower):
        if status := find_status(line):
            meaning = next((m for word, m in MEANINGS.items() if word in status), "")
            return f"{status}: {meaning}".rstrip(": ")
    return next((meaning for phrase, meaning in PHRASES.items() if phrase in lower), None)


def lines_with_a_status(text: str, lower: str) -> Iterator[str]:
    for word in STATUS_WORDS:
        end = 0
        for _ in range(MOST_LINES_TRIED):
            if (at := lower.find(word, end)) < 0:
                break
            begin = max(text.rfind("\n", 0, at) + 1, at - 1000)
            yield (line := text[begin : at + 1000].partition("\n")[0])
            end = max(begin + len(line), at + 1)


def how_to_capture() -> list[str]:
    return ["To get the shape, run the program under:", f"  {CAPTURE}", "and then:", f"  {REPLAY}"]
