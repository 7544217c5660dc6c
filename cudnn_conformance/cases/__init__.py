"""What the cases of all ops share: ids, types, shapes and folding. It knows no op."""
# ruff: noqa: F401

from .base import LAYOUTS, Case, CaseError, Padding, Shape, Tensors
from .dice import Dice
from .effort import Effort
from .folding import as_drawn, effort_as_drawn, fold_of, is_folded, is_repeated, periodic
from .precision import BOOLEAN, FLOAT32, FLOAT64, PRECISIONS, Float
from .spatial import SpatialCase, WindowCase
