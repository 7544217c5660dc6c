"""libcudnn called directly, on memory that CuPy holds. CuPy itself no longer wraps cuDNN."""

from .library import start, tidy

__all__ = ["start", "tidy"]
