"""The forms in which frameworks print a shape with an error."""

from . import cupy, frontend, pytorch, tensorflow, xla

FORMS = (*pytorch.FORMS, *xla.FORMS, *tensorflow.FORMS, *frontend.FORMS, *cupy.FORMS)
