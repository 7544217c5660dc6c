"""What CuPy adds to the error of a forward convolution."""

from ...cases import Case
from .form import Field, Form, Lacking, Values

AXES = r"\([\d,]+\)"


def window_only(_: Values) -> list[Case]:
    raise Lacking("the tensors' shapes in a form that can be read")


WINDOW = Field("the window", rf"(pad={AXES},stride={AXES},dilation={AXES}),groups=\d+auto_tune")
FORMS = (Form("CuPy's convolution", (WINDOW,), window_only),)
