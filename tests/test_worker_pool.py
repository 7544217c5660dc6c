import pytest

from cudnn_conformance.backends import BACKENDS, Backend
from cudnn_conformance.host.gpus import Gpu
from cudnn_conformance.ops import parse_case
from cudnn_conformance.workers.pool import WorkerPool
from tests.runs import convs_numbered

GPU = Gpu("Pretend GPU", "here", 0, "GPU-0", "9.0", 2**33, "580")


@pytest.mark.parametrize(("shares_plans", "processes"), [(False, 1), (True, 2)])
def test_tf32_gets_a_worker_of_its_own_only_where_plans_would_mix(
    monkeypatch, tmp_path, shares_plans, processes
):
    backend = Backend("standin", "tests.standins.backend", shares_plans=shares_plans)
    monkeypatch.setitem(BACKENDS, "standin", backend)
    monkeypatch.setenv("STANDIN_STATE", str(tmp_path))
    pool = WorkerPool(gpu=GPU)
    cases = [parse_case(f"conv-n1-c1-k1-in4-kernel2-{t}-nchw") for t in ("fp32", "tf32", "fp16")]
    workers = {pool.worker("standin", case) for case in cases}
    pool.close()
    assert len(workers) == processes


@pytest.mark.parametrize(
    ("other", "shares_a_worker"),
    [
        ("conv-n2-c4-k8-in5x5x5-kernel3-groups4-fp32-nchw", False),
        ("conv-n2-c4-k8-in5x5x5-kernel3-bias-fp32-nhwc", False),  # TensorFlow transposes it
        ("conv-n2-c4-k8-in4x5x5-kernel3-pad1+0x0x0-fp32-nchw", False),  # padded on a copy
        ("convtranspose-n2-c8-k4-in3x3x3-kernel3-fp32-nchw", False),  # by its data gradient
        ("conv-n2-c4-k8-in5x5x5-kernel3-groups2-bias-fp32-nhwc", True),
        ("conv-n3-c4-k8-in5x5x5-kernel3-groups4-fp32-nchw", True),
        ("conv-n2-c4-k8-in5x5x5-kernel3-groups4-fp16-nchw", True),
        ("conv-n2-c4-k8-in5x5-kernel3-groups4-fp32-nchw", True),
    ],
)
def test_3d_convolutions_part_only_where_tensorflow_would_mix_their_groups(other, shares_a_worker):
    first = parse_case("conv-n2-c4-k8-in5x5x5-kernel3-groups2-fp32-nchw")
    on_gpu, on_cpu = WorkerPool(gpu=GPU), WorkerPool()

    def keys(pool, backend):
        return [pool.key(backend, case) for case in (first, parse_case(other), first)]

    before, between, after = keys(on_gpu, "tensorflow")
    assert before == after == on_gpu.key("tensorflow", None)
    assert (between == before) == shares_a_worker
    assert len(set(keys(on_gpu, "torch"))) == len(set(keys(on_cpu, "tensorflow"))) == 1


def test_a_worker_that_has_grown_is_replaced_between_tests_and_only_then(suites):
    cases = convs_numbered(4)
    run = suites("--repeat", 2, cases=cases, faults={cases[1]: "grows"})
    assert [(r["verdict"], r["attempts"]) for r in run.records] == [("pass", 2)] * 4
    assert len(suites.worker_pids) == 2


def test_a_worker_that_keeps_much_of_a_shared_card_is_replaced(suites):
    def workers(*options):
        before = len(suites.worker_pids)
        suites(*options, cases=convs_numbered(6), faults={"conv-*": "hoards"}, gpu=True)
        return len(suites.worker_pids) - before

    assert (workers(), workers("-n", 2)) == (1, 1 + 6)


@pytest.mark.parametrize(
    ("fault", "code", "is_tried_again"),
    [("crowded out", 0, True), ("once", 1, True), ("aborts later", 1, False)],
)
def test_a_start_beside_other_processes_is_tried_again(suites, fault, code, is_tried_again):
    run = suites("-n", 2, cases=convs_numbered(4), faults={"start": fault}, gpu=True)
    assert (run.code, run.description["finished"]) == (code, not code), run.output
    assert ("Tried again, as the card may have been full" in run.output) == is_tried_again
