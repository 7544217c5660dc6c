from typing import Any

from cudnn_conformance.ops.ctc.case import Ctc

from .tiers import Tiers

SMOKE = """
ctc-n4-t50-c20-labels12-fp32
ctc-n5-t17-c6-labels3-ragged-zeroinf-fp32
ctc-n3-t8-c5-labels6-fp32
"""

# Speech by letters and by word pieces, and reading Chinese text.
LAYERS = """
ctc-n4-t500-c29-labels150
ctc-n2-t200-c5000-labels40
ctc-n16-t26-c6625-labels10
"""

FACTORS: dict[str, list[Any]] = {
    # Steps and labels. The kernels differ by the number of labels, and some samples cannot fit.
    "sizes": [(1, 1), (9, 5), (9, 7), (40, 15), (70, 32), (130, 64), (260, 127), (520, 255)],
    "c": [2, 29, 257],
    "n": [1, 5],
    "ragged": [False, True],
    "zeroinf": [False, True],
}


def build(sizes: tuple[int, int], **fields: Any) -> Ctc:
    return Ctc(t=sizes[0], labels=sizes[1], **fields)


cases = Tiers(SMOKE, build, FACTORS, LAYERS, rounds=1, layouts=(), types=Ctc.types)
