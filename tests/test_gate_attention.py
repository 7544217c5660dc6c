"""The gate on attention, whose engines get new numbers from one version of cuDNN to the next."""

import json

import pytest
from msgspec.structs import replace

from cudnn_conformance.records.symptoms import added_up
from tests.folders import failed, invoke, passed, write_run, wrong

CASE = "attention-n1-heads2-q576-d64-bf16-bhsd"


def chosen(engine, *fills):
    calls = [{"operation": "bwd", "engine": engine}]
    reasons = ([f"dq ({fill} fill) has 8 elements wrong"] for fill in fills or ["low"])
    symptoms = added_up(
        [wrong("not-finite", "dq", f"bwd:{engine}", "bwd", reasons=r)] for r in reasons
    )
    return failed(case=CASE, symptoms=symptoms, passes={"bwd": {"cudnn": True, "calls": calls}})


def swept(offered, bad):
    keys = {"case": CASE, "backend": "cupy", "variant": "all-engines"}
    keys["engines"] = {"bwd": {"ran": dict.fromkeys(map(str, offered), 1)}}
    keys["passes"] = {"bwd": {"cudnn": True}}
    symptoms = [wrong("not-finite", "dq", f"bwd:{engine}", "bwd", swept=True) for engine in bad]
    return failed(symptoms=symptoms, **keys) if bad else passed(**keys)


@pytest.mark.parametrize(
    ("before", "after", "version", "changes"),
    [
        (chosen(2), chosen(6), "9.19.0", []),
        (chosen(2), chosen(6), "9.14.0", ["new-failure"]),
        (chosen(2, "low"), chosen(6, "low", "real"), "9.19.0", ["new-failure"]),
        (chosen(2, "real"), chosen(6, "level", "low"), "9.19.0", []),
        (swept((2, 1), [2]), swept((6, 7), [6]), "9.19.0", []),
        (swept((2, 1), [2]), swept((6, 7), [6, 7]), "9.19.0", ["new-failure"]),
        (swept((2, 1), [1]), swept((6, 7), [6]), "9.19.0", ["fixed", "new-failure"]),
        (swept((2, 1), [2]), swept((1, 2), [2]), "9.19.0", ["fixed", "new-failure"]),
        (swept((2, 1), [2, 1]), swept((6, 7, 8), [6, 7, 8]), "9.19.0", ["new-failure"]),
        (swept((2, 1), [2]), swept((6, 7), []), "9.19.0", ["fixed"]),
    ],
)
def test_engines_are_paired_by_their_place_in_the_offer(tmp_path, before, after, version, changes):
    sound, folders = passed(), []
    for name, record, own in (("before", before, "9.14.0"), ("after", after, version)):
        record.library = {"version": own}
        folders.append(write_run(tmp_path / name, [sound, record], cudnn=own))
    decision = json.loads(invoke("gate", *folders, "--format", "json").stdout)
    assert sorted(change["change"] for change in decision["changes"]) == changes
    assert {"fp8 attention", "paged attention"} < {*decision["not_tested"]["features"]}


def test_the_failures_that_both_sides_have_are_named_beside_a_new_one(tmp_path):
    known, unknown, folders = chosen(6), failed(), []
    known.symptoms[0].known = "wide-heads"
    other = {"case": CASE.replace("576", "64")}
    for name, last in (("before", passed(**other)), ("after", failed(**other))):
        folders.append(write_run(tmp_path / name, [known, unknown, last]))
    text = invoke("gate", *folders).stdout
    assert "REGRESSION" in text
    old = "  mismatch, dgrad engine 5 (torch, 1 test)\n  wide-heads (torch, 1 test)\n"
    assert f"On both sides, and met by default\n{old}" in text


@pytest.mark.parametrize(("by_default", "code"), [(False, 0), (True, 1)])
def test_an_old_defect_is_new_once_the_framework_takes_cudnn_unasked(tmp_path, by_default, code):
    before = write_run(tmp_path / "before", [replace(chosen(6), by_default=False), passed()])
    after = write_run(tmp_path / "after", [replace(chosen(6), by_default=by_default), passed()])
    assert invoke("gate", before, after).exit_code == code
