"""The forms in which frameworks print a shape with an error."""

from . import cupy, frontend, pytorch, tensorflow, xla, xla_attention

FORMS = (
    *pytorch.FORMS,
    *xla.FORMS,
    *xla_attention.FORMS,
    *tensorflow.FORMS,
    *frontend.FORMS,
    *cupy.FORMS,
)
