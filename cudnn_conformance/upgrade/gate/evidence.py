"""What keeps the gate from saying "safe", and what its verdict does not cover."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from ...backends import BACKENDS
from ...cases import PRECISIONS
from ...numerics import Verdict
from ...ops import CASE_TYPES, LAYOUTS, OPS
from ...records.environment import listed, values_of
from ...records.merging import parts_of
from ...summary.text import tests
from .runs import Run
from .sweeps import untested_engines

NAMED_TESTS = 3
# Past this share of failing tests a comparison says too little; in one backend, among so many.
MOST_FAILING, LEAST_TESTS = 3 / 4, 10
MOST_STARVED = 1 / 4  # a few cases are too large for any card; more mean that it was not free


def flaws(run: Run) -> Iterator[str]:
    """Why a run is not whole."""
    yield from run.damage
    description = run.description
    if not description:
        return
    if missing := run.missing_shards:
        yield f"{run.folder} lacks {len(missing)} of its shards, such as {missing[0]}"
    elif run.unrecorded:
        yield f"{run.folder} is unfinished: {tests(run.unrecorded)} of its plan left no record"
    elif isinstance(count := description.get("records"), int) and count > len(run.results):
        yield f"{run.folder} has lost {count - len(run.results):,} of its {count:,} records"
    elif description.get("finished") is not True or description.get("harness_errors"):
        yield f"{run.folder} is unfinished"
    if stop := description.get("stopped_early"):
        yield f"{run.folder}: {str(stop).splitlines()[0]}"


def doubts(run: Run, allow_cpu: bool) -> Iterator[str]:
    """Why a run vouches for nothing."""
    if not run.description:
        return
    yield from memory_errors(run)
    yield from mixed_libraries(run)
    starved = sum(test.is_starved for test in run.tests.values())
    if starved > MOST_STARVED * len(run.tests):
        yield f"{starved:,} of the {tests(len(run.tests))} of {run.folder} ran out of memory"
    on_gpu = sum(1 for result in run.results if result.card)
    if not any(result.verdict is not Verdict.UNSUPPORTED for result in run.results):
        yield f"{run.folder} judged nothing"
    elif on_gpu < len(run.results) and not allow_cpu:
        yield f"{run.folder} ran on a CPU, so it did not test cuDNN; --allow-cpu accepts that"
    elif on_gpu and not any(r.card and r.cudnn and r.key.suite != "params" for r in run.results):
        yield f"no test of {run.folder} went through cuDNN"


def memory_errors(run: Run) -> Iterator[str]:
    soaks = (part.get("soak") or {} for part in parts_of(run.description))
    if any((soak.get("new_ecc_errors") or {}).get("uncorrected") for soak in soaks):
        yield f"a card had uncorrected memory errors during {run.folder}"


def mixed_libraries(run: Run) -> Iterator[str]:
    """By what each part loaded, and by what cuDNN's log named."""
    logged = defaultdict(list)
    for backend, version in sorted(run.libraries):
        logged[f"cuDNN in {backend}"].append(version)
    for fact, versions in (*values_of(run.description).items(), *logged.items()):
        if fact.startswith("cuDNN in ") and len(versions) > 1:
            yield f"{run.folder} mixes versions of {fact}: {listed(versions)}"


def thinness(before: Run, after: Run) -> Iterator[str]:
    """Why the tests that both sides have are too few to vouch for anything."""
    judged: Counter[str] = Counter()
    failing: Counter[str] = Counter()
    for key, new in after.tests.items():
        if not new.is_fuzzed and (old := before.tests.get(key)) and (new.passed or new.failures):
            judged[key.backend] += 1
            failing[key.backend] += bool(old.failures and not old.passed and not new.passed)
    if not judged and before.tests and after.tests:
        has_fuzzed = any(test.is_fuzzed for test in after.tests.values())
        yield "no test was compared" + ", as a fuzzed case has no baseline" * has_fuzzed
    groups = {"tests": (failing.total(), judged.total())}
    groups |= {f"tests of {b}": (failing[b], n) for b, n in judged.items() if n >= LEAST_TESTS}
    for what, (failed, count) in groups.items():
        if failed > MOST_FAILING * count:
            yield f"nearly everything fails on both sides: {failed:,} of {count:,} {what}"
            break


def seeds(run: Run) -> list[str]:
    """A night gives its fuzzing a seed of its own."""
    return sorted({str(o["seed"]) for o in run.options if "seed" in o and not is_nights_fuzz(o)})


def is_nights_fuzz(options: dict[str, object]) -> bool:
    return bool(options.get("night") and options.get("fuzz"))


def refusals(run: Run) -> Iterator[str]:
    environments = (part["environment"] for part in parts_of(run.description) if run.description)
    refused = {
        n: own.get("left_out", {}).get(n, "it refused")
        for own in environments
        for n in own.get("refused", [])
    }
    yield from (f"{name} was left out of {run.folder}, as {why}" for name, why in refused.items())


def losses(before: Run, after: Run) -> Iterator[str]:
    if not (before.tests and after.tests):
        return
    models = before.models, after.models
    for model in sorted(models[1] - models[0]):
        hint = "; --across-models compares it with the others" * bool(model and all(models[0]))
        yield f"{model or 'the CPU'} has no baseline{hint}"
    for model in sorted(models[0] - models[1]):
        yield f"{model or 'the CPU'} was not tested this time"
    if any(options.get("every_gpu") for options in before.options):
        had, has = (len({result.card for result in run.results}) for run in (before, after))
        if has < had:
            yield f"only {has} of the baseline's {had} cards were tested"

    backends = {key.backend for key in after.tests}
    lost = [k for k, test in before.tests.items() if k not in after.tests and not test.is_fuzzed]
    for backend in sorted({key.backend for key in before.tests} - backends):
        yield f"the backend {backend} is lost: it has no record in {after.folder}"
    lost = [key for key in lost if key.backend in backends and key.model in models[1]]
    if trimmed_from_find(after):
        lost = [key for key in lost if not key.is_find]
    if lost:
        named = "; ".join(key.label for key in lost[:NAMED_TESTS])
        yield f"lost from {after.folder}: {tests(len(lost))}, such as {named}"


def untested(run: Run) -> dict[str, list[str]]:
    """On a GPU, only what went through cuDNN counts, in the form that cuDNN was given."""
    results = [
        r for r in run.results if (r.cudnn if r.card else r.verdict is not Verdict.UNSUPPORTED)
    ]
    judged, forms = [r.key for r in results], {form for r in results for form in r.forms}
    trimmed = trimmed_from_find(run)
    starved = [f"{key.label}, out of memory" for key, test in run.tests.items() if test.is_starved]
    checks = {
        "cuDNN": any(key.model for key in judged),
        "values": any(key.suite != "speed" for key in judged),
        "engine sweep": any(key.is_sweep for key in judged),
        "timings": any(test.timings for test in run.tests.values()),
    }
    return {
        "backends": absent(BACKENDS, {key.backend for key in judged}),
        "ops": absent(CASE_TYPES, {key.op for key in judged}),
        "types": absent(PRECISIONS, {form.dtype for form in forms}),
        "layouts": absent(LAYOUTS, {form.layout for form in forms}),
        "features": [name for op in OPS.values() for name in op.not_covered],
        "checks": [name for name, has_run in checks.items() if not has_run] + left_out_phases(run),
        "calls without an id": [*(run.workload.without_id if run.workload else ())],
        "engines": untested_engines(run),
        "tests": ([f"{trimmed:,} of the phase find"] if trimmed else []) + starved,
    }


def absent(possible: Iterable[str], present: set[str | None]) -> list[str]:
    return [name for name in possible if name not in present]


def left_out_phases(run: Run) -> list[str]:
    """Of a night, those that the budget trimmed to nothing."""
    parts = [(p.get("options") or {}, p.get("records")) for p in parts_of(run.description)]
    if not any(options.get("night") for options, _ in parts):
        return []
    ran = [options for options, records in parts if records != 0]
    has_run = {
        "repeats": any(options.get("repeat", 1) > 1 for options in ran),
        "fuzzing": any(options.get("fuzz") for options in ran),
    }
    return [phase for phase, has in has_run.items() if not has]


def trimmed_from_find(run: Run) -> int:
    """The tests for which a night's budget left no time. The sweep has run their engines."""
    parts = parts_of(run.description)
    finds = (part for part in parts if (part.get("options") or {}).get("select") == "find")
    return sum(part.get("trimmed") or 0 for part in finds)


def in_words(not_tested: dict[str, list[str]]) -> str:
    parts = [f"{what}: {listed(names)}" for what, names in not_tested.items() if names]
    return f"Not tested: {'; '.join(parts)}." if parts else "Every backend, op and type was tested."
