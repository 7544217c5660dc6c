"""How `watch` reads cuDNN's RNN calls, which a CPU does not make."""

from types import SimpleNamespace

import pytest

torch = pytest.importorskip("torch")

from cudnn_conformance.watch.inside.calls import Call  # noqa: E402
from cudnn_conformance.watch.inside.comparing import Comparer  # noqa: E402
from cudnn_conformance.watch.inside.ops.rnn import KERNELS  # noqa: E402


@pytest.mark.parametrize("is_packed", [False, True])
def test_both_passes_of_an_lstm_are_held_to_the_reference(is_packed):
    torch.manual_seed(0)
    lstm = torch.nn.LSTM(3, 5, 2, batch_first=True, bidirectional=True)
    x, hx, cx = (torch.randn(s, requires_grad=True) for s in ((2, 4, 3), (4, 2, 5), (4, 2, 5)))
    packed = torch.nn.utils.rnn.pack_padded_sequence(x, [4, 2], batch_first=True)
    y, (hy, cy) = lstm(packed if is_packed else x, (hx, cx))
    x, y, weights = *((packed.data, y.data) if is_packed else (x, y)), [*lstm.parameters()]
    dx, dh, dc, *dw = torch.autograd.grad(y, [x, hx, cx, *weights], dy := torch.randn_like(y))

    given = {"input": x, "weight": weights, "weight_stride0": 4, "hx": hx, "cx": cx, "mode": 2}
    given |= {"hidden_size": 5, "proj_size": 0, "num_layers": 2, "batch_first": True, "dropout": 0}
    given |= {"bidirectional": True, "batch_sizes": packed.batch_sizes.tolist() * is_packed}
    upstream = {"grad_output": dy, "grad_hy": None, "grad_cy": None, "output_mask": [True] * 4}
    schema, comparer = SimpleNamespace(arguments=[]), Comparer("reference")
    forward, backward = (
        Call(kernel, None, schema, own)
        for kernel, own in zip(KERNELS, (given, given | upstream), strict=True)
    )
    with torch.no_grad():
        assert comparer.compare(forward, (y, hy, cy)).flaws == {}
        assert [*comparer.compare(forward, (y, hy, 1.01 * cy)).flaws] == ["cn"]
        dw[5] *= 1.01
        assert [*comparer.compare(backward, (dx, dh, dc, dw)).flaws] == ["dw_hh_1"]
