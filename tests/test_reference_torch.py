"""The references against PyTorch's CPU kernels in float64: every output and every gradient."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cudnn_conformance.ops import parse_case
from reference import windows
from tests.strategies import (
    attentions,
    bnorms,
    convs,
    convtransposes,
    ctcs,
    fused_convs,
    gridsamples,
    pools,
    random_tensors,
    reference_results,
    rnns,
)

torch = pytest.importorskip("torch")

from benchmarks.plain.pytorch import torch_results  # noqa: E402

repeatable = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def assert_matches_torch(case):
    tensors = random_tensors(case)
    actual, expected = reference_results(case, tensors), torch_results(case, tensors)
    assert actual.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(
            actual[name], expected[name], 1e-9, 1e-10, err_msg=f"{name} of {case}", strict=True
        )


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """On tensors this small, threads only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@repeatable
@given(convs())
def test_conv(case):
    assert_matches_torch(case)


@repeatable
@given(st.one_of(fused_convs(), gridsamples()))
def test_fused_conv_and_gridsample(case):
    assert_matches_torch(case)


@repeatable
@given(ctcs())
def test_ctc(case):
    tensors = random_tensors(case)
    actual, expected = reference_results(case, tensors), torch_results(case, tensors)
    np.testing.assert_allclose(actual["y"], expected["y"], 1e-9)
    has_one = np.isfinite(expected["y"])  # a gradient
    assert has_one.all() == (case.zeroinf or not case.too_short)
    np.testing.assert_allclose(actual["dx"][:, has_one], expected["dx"][:, has_one], 1e-9, 1e-10)


@repeatable
@given(convtransposes())
@example(parse_case("convtranspose-n2-c2-k3-in4x3-kernel2-stride1x2-outpad2-dilation3-fp64-nchw"))
def test_convtranspose(case):
    assert_matches_torch(case)


@repeatable
@given(attentions())
def test_attention(case):
    assert_matches_torch(case)


@repeatable
@given(pools())
@example(parse_case("pool-max-n2-c2-in5x6-kernel3-stride2-pad1-fp64-nchw"))
@example(parse_case("pool-avg-n2-c2-in5x6-kernel3-stride2-pad1-fp64-nchw"))
@example(parse_case("pool-avgpad-n2-c2-in5x6-kernel3-stride2-pad1-fp64-nchw"))
def test_pool(case):
    assert_matches_torch(case)


@repeatable
@given(bnorms())
def test_bnorm(case):
    assert_matches_torch(case)


@repeatable
@given(rnns())
@example(parse_case("rnn-lstm-n4-t5-c3-h4-layers3-bidir-proj2-ragged-fp64"))
@example(parse_case("rnn-gru-n4-t5-c3-h4-layers3-bidir-ragged-fp64"))
@example(parse_case("rnn-tanh-n2-t3-c3-h2-layers6-bidir-nobias-fp64"))
def test_rnn(case):
    assert_matches_torch(case)


@repeatable
@given(convs() | convtransposes() | pools(), st.sampled_from((1, 16, 128, 1024)))
def test_results_do_not_depend_on_the_slab_size(case, elements):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(windows, "SLAB_ELEMENTS", elements)
        assert_matches_torch(case)


@pytest.mark.parametrize(("elements", "count"), [(1, 15), (12, 9), (30, 3), (60, 2), (90, 1)])
def test_slabs_cover_a_view_once(monkeypatch, elements, count):
    monkeypatch.setattr(windows, "SLAB_ELEMENTS", elements)
    visits = np.zeros((3, 2, 5, 3))
    slabs = list(windows.slabs(visits))
    for slab in slabs:
        visits[slab] += 1
    assert len(slabs) == count
    assert (visits == 1).all()
