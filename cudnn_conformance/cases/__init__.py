"""What the cases of all ops share: ids, types, shapes and folding. It knows no op."""

from .base import Case, CaseError, Tensors

__all__ = ["Case", "CaseError", "Tensors"]
