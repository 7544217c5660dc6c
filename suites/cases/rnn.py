from typing import Any

from cudnn_conformance.ops.rnn.case import Rnn

from .tiers import Tiers

SMOKE = """
rnn-lstm-n3-t5-c8-h16-fp64
rnn-lstm-n3-t5-c8-h16-fp32
rnn-lstm-n3-t5-c8-h16-tf32
rnn-lstm-n3-t5-c8-h16-fp16
rnn-lstm-n3-t5-c8-h16-bf16
rnn-lstm-n1-t1-c1-h1-fp32
rnn-lstm-n4-t6-c5-h7-layers2-bidir-ragged-fp32
rnn-lstm-n3-t5-c8-h16-layers2-proj4-fp32
rnn-lstm-n3-t5-c8-h16-bidir-proj8-ragged-fp16
rnn-lstm-n3-t4-c5-h7-nobias-ragged-tf32
rnn-gru-n3-t5-c8-h16-fp64
rnn-gru-n4-t6-c5-h7-layers2-ragged-fp32
rnn-gru-n3-t5-c8-h16-bidir-fp16
rnn-gru-n8-t4-c16-h32-nobias-bf16
rnn-tanh-n3-t5-c8-h16-bidir-ragged-fp32
rnn-tanh-n3-t5-c5-h7-layers2-nobias-fp64
rnn-tanh-n8-t5-c8-h16-fp16
rnn-relu-n3-t5-c8-h16-ragged-fp32
rnn-relu-n4-t5-c5-h7-layers2-bidir-bf16
rnn-relu-n3-t5-c8-h16-nobias-tf32
rnn-lstm-n8-t12-c8-h48-layers2-dropout0.25-tf32
"""

LAYERS = """
rnn-lstm-n8-t20-c80-h256-layers2-bidir-ragged
rnn-lstm-n16-t25-c128-h128
rnn-gru-n16-t25-c256-h256
"""

# At these sizes, PyTorch takes one algorithm forward and another backward.
MIXED = """
rnn-lstm-n8-t6-c16-h160
rnn-tanh-n8-t6-c16-h300
"""

# Large enough for a wrong rate to show.
WITH_DROPOUT = """
rnn-lstm-n16-t20-c8-h64-layers3-bidir-ragged-dropout0.1
rnn-lstm-n16-t20-c8-h64-layers2-proj32-dropout0.5
rnn-gru-n16-t20-c8-h64-layers2-bidir-dropout0.25
rnn-tanh-n16-t20-c8-h64-layers2-ragged-dropout0.5
rnn-relu-n16-t20-c8-h64-layers4-nobias-dropout0.25
"""

FACTORS: dict[str, list[Any]] = {
    "cell": [*Rnn.modes, "projected lstm"],
    "sizes": [(5, 7), (16, 32), (33, 10)],
    "n": [1, 5, 8],
    "t": [2, 9],
    "layers": [1, 2],
    "bidir": [False, True],
    "nobias": [False, True],
    "ragged": [False, True],
}


def build(cell: str, sizes: tuple[int, int], **options: Any) -> Rnn:
    c, h = sizes
    proj = h // 2 if cell == "projected lstm" else 0
    return Rnn(mode=cell.split()[-1], c=c, h=h, proj=proj, **options)


cases = Tiers(SMOKE, build, FACTORS, LAYERS + MIXED + WITH_DROPOUT, layouts=())
