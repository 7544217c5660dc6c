"""The GPUs that the workers can use, as the driver describes them."""

import ctypes
import socket
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pynvml


class NoGpu(Exception):
    pass


@dataclass(frozen=True)
class Gpu:
    model: str
    host: str
    index: int  # as nvidia-smi counts
    uuid: str
    capability: str
    memory_bytes: int
    driver: str

    def free_bytes(self) -> int | None:
        return self.ask(lambda card: pynvml.nvmlDeviceGetMemoryInfo(card).free)

    def ecc_errors(self) -> dict[str, int] | None:
        """Counts since the driver was loaded."""
        kinds = {
            "corrected": pynvml.NVML_MEMORY_ERROR_TYPE_CORRECTED,
            "uncorrected": pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED,
        }
        count, since_load = pynvml.nvmlDeviceGetTotalEccErrors, pynvml.NVML_VOLATILE_ECC
        return self.ask(lambda card: {n: count(card, k, since_load) for n, k in kinds.items()})

    def ask(self, query: Callable[[Any], Any]) -> Any:
        """None where the card lacks the feature, or no longer answers."""
        try:
            pynvml.nvmlInit()
            return query(pynvml.nvmlDeviceGetHandleByUUID(self.uuid))
        except pynvml.NVMLError:
            return None


def visible_gpu() -> Gpu:
    return visible_gpus()[0]


def visible_gpus() -> list[Gpu]:
    try:
        pynvml.nvmlInit()
        return list(map(described, cuda_devices()))
    except (pynvml.NVMLError_LibraryNotFound, OSError):
        raise NoGpu("no NVIDIA driver is installed") from None
    except pynvml.NVMLError as error:
        raise NoGpu(f"the NVIDIA driver says: {error}") from None


def described(card_uuid: str) -> Gpu:
    card = pynvml.nvmlDeviceGetHandleByUUID(card_uuid)
    return Gpu(
        model=pynvml.nvmlDeviceGetName(card),
        host=socket.gethostname(),
        index=pynvml.nvmlDeviceGetIndex(card),
        uuid=card_uuid,
        capability=".".join(map(str, pynvml.nvmlDeviceGetCudaComputeCapability(card))),
        memory_bytes=pynvml.nvmlDeviceGetMemoryInfo(card).total,
        driver=pynvml.nvmlSystemGetDriverVersion(),
    )


def cuda_devices() -> Iterator[str]:
    """Only CUDA knows what CUDA_VISIBLE_DEVICES leaves. Asking it creates no context."""
    cuda, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()

    def check(code: int) -> None:
        if code:
            text = ctypes.c_char_p()
            cuda.cuGetErrorString(code, ctypes.byref(text))
            raise NoGpu(f"CUDA says: {(text.value or b'error %d' % code).decode()}")

    check(cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count)))
    for ordinal in range(max(count.value, 1)):  # with none, CUDA says so itself
        raw = ctypes.create_string_buffer(16)
        check(cuda.cuDeviceGetUuid(raw, ordinal))
        yield f"GPU-{uuid.UUID(bytes=raw.raw)}"
