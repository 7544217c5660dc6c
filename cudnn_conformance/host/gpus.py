"""The GPUs that the workers can use, as the driver describes them."""

import ctypes
import socket
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pynvml

POLL_SECONDS = 0.2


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
        """Of a MIG instance, the driver tells that of the whole card or nothing."""
        free = self.ask(lambda card: pynvml.nvmlDeviceGetMemoryInfo(card).free)
        return free and min(free, self.memory_bytes)

    def wait_until_free(self, size: int, seconds: float) -> None:
        """Or until the time is up."""
        deadline = time.monotonic() + seconds
        while (free := self.free_bytes()) is not None and free < size:
            if time.monotonic() > deadline:
                return
            time.sleep(POLL_SECONDS)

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
        return [described(*device) for device in cuda_devices()]
    except (pynvml.NVMLError_LibraryNotFound, OSError):
        raise NoGpu("no NVIDIA driver is installed") from None
    except pynvml.NVMLError as error:
        raise NoGpu(f"the NVIDIA driver says: {error}") from None


def described(card_uuid: str, memory_bytes: int) -> Gpu:
    card = pynvml.nvmlDeviceGetHandleByUUID(card_uuid)
    return Gpu(
        model=pynvml.nvmlDeviceGetName(card),
        host=socket.gethostname(),
        index=pynvml.nvmlDeviceGetIndex(card),
        uuid=card_uuid,
        capability=".".join(map(str, pynvml.nvmlDeviceGetCudaComputeCapability(card))),
        memory_bytes=memory_bytes,
        driver=pynvml.nvmlSystemGetDriverVersion(),
    )


def cuda_devices() -> Iterator[tuple[str, int]]:
    """Each one's UUID and bytes of memory. Asking CUDA for them creates no context.

    Only CUDA knows what CUDA_VISIBLE_DEVICES leaves, and the memory of a GB10 or of a MIG instance.
    """
    cuda, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()

    def check(code: int) -> None:
        if code:
            text = ctypes.c_char_p()
            cuda.cuGetErrorString(code, ctypes.byref(text))
            raise NoGpu(f"CUDA says: {(text.value or b'error %d' % code).decode()}")

    check(cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count)))
    for ordinal in range(max(count.value, 1)):  # with none, CUDA says so itself
        raw, size = ctypes.create_string_buffer(16), ctypes.c_size_t()
        check(cuda.cuDeviceGetUuid(raw, ordinal))
        check(cuda.cuDeviceTotalMem_v2(ctypes.byref(size), ordinal))
        yield f"GPU-{uuid.UUID(bytes=raw.raw)}", size.value
