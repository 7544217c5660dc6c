"""libcudnn 9 itself: finding it, calling it and hearing its log. Nothing here needs a framework."""
# ruff: noqa: F401

from .constants import logged_name
from .described import Described
from .engine import Engine
from .log import Call
from .messages import Message
from .status import CudnnError, Status
