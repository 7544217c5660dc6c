"""Runs' folders made by hand."""

import json
from dataclasses import asdict, replace

from typer.testing import CliRunner

from cudnn_conformance.cli import app
from cudnn_conformance.results.records import Record

CASE = "conv-n2-c4-k4-in8x7-kernel3x3-fp16-nchw"
OTHER = "pool-max-n2-c4-in8x7-kernel3x3-bf16-nhwc"
IDENTITY = ("suite", "case", "backend", "variant")


def card(model="H100", host="node1", index=0):
    return {"model": model, "host": host, "index": index, "uuid": f"GPU-{host}-{index}"}


def passed(case=CASE, backend="torch", engine=5, **keys):
    calls = [{"operation": "dgrad", "engine": engine}]
    record = Record(
        suite=case.split("-")[0],
        case=case,
        backend=backend,
        origin="tier",
        gpu=card(),
        verdict="pass",
        cudnn=True,
        passes={"dgrad": {"cudnn": True, "calls": calls}},
        share_of_bound={"y": 0.3, "dx": 0.05},
    )
    return replace(record, **keys)


def failed(verdict="mismatch", failures=3, attempts=3, engine=5, **keys):
    engines = [{"pass": "dgrad", "engine": engine}] * (verdict == "mismatch")
    history = [{"verdict": verdict, "engines": engines}]
    overall = verdict if failures == attempts else "intermittent"
    counts = {"failures": failures, "attempts": attempts, "history": history}
    keys = {"reason": "dx is wrong", "failed_engines": engines} | keys
    return passed(engine=engine, verdict=overall, **counts, **keys)


def swept(*wrong, ran=(5, 7, 9), known=None, **keys):
    engines = [
        {"pass": "dgrad", "engine": e, "verdict": "mismatch", "reason": "wrong", "known": known}
        for e in wrong
    ]
    keys |= {"variant": "all-engines", "backend": "cupy"}
    keys["engines"] = {"dgrad": {"ran": dict.fromkeys(map(str, ran), 1)}}
    if not wrong:
        return passed(**keys)
    history = [{"verdict": "mismatch", "engines": engines}] * 3
    return replace(failed(**keys), failed_engines=engines, history=history, known=known)


def timed(microseconds, spread=1, mebibytes=10, first_call=0.1, **keys):
    samples = [(microseconds + spread * step) / 1e6 for step in (-1, -0.5, 0, 0.5, 1) * 3]
    timing = {
        "seconds": {"dgrad": samples},
        "first_call_seconds": first_call,
        "scratch_bytes": mebibytes * 2**20,
    }
    return passed(suite="speed", timing=timing, share_of_bound={}, **keys)


def write_run(folder, records, cudnn="9.19.0", driver="580", **keys):
    records = [asdict(record) for record in records]
    gpus = {r["gpu"]["uuid"]: r["gpu"] | {"driver": driver} for r in records if r["gpu"]}
    frameworks = {r["backend"]: {"version": "1.0", "cudnn_version": cudnn} for r in records}
    description = {
        "format": 1,
        "started": f"2027-01-01 {folder.name}",
        "finished": True,
        "environment": {"gpus": [*gpus.values()], "frameworks": frameworks},
        "options": {},
        "planned": [{key: record[key] for key in IDENTITY} for record in records],
    }
    folder.mkdir(parents=True)
    (folder / "run.json").write_text(json.dumps(description | keys))
    (folder / "results.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
    return folder


def invoke(*words, env=None):
    return CliRunner().invoke(app, list(map(str, words)), env=env, catch_exceptions=False)
