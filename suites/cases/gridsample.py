from typing import Any

from cudnn_conformance.ops.gridsample.case import GridSample

from .tiers import Tiers

SMOKE = """
gridsample-n2-c3-in9x17-out5x6-fp32-nchw
gridsample-n2-c8-in12x10-out12x10-fp16-nhwc
gridsample-n3-c5-in1x7-out4x3-fp64-nchw
"""

# Warping an image by optical flow, and looking up correlations as RAFT and stereo models do.
LAYERS = """
gridsample-n2-c32-in48x64-out48x64
gridsample-n768-c1-in24x32-out9x9
gridsample-n4096-c1-in1x48-out1x9
"""

FACTORS: dict[str, list[Any]] = {
    "c": [1, 3, 33],
    "size": [(1, 9), (9, 17), (30, 23)],
    "out": [(1, 1), (7, 33)],
    "n": [1, 5],
}

cases = Tiers(SMOKE, GridSample, FACTORS, LAYERS, rounds=1, types=GridSample.types)
