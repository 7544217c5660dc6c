"""`--fail-on-skip`, on which CI relies to notice a test that has been switched off."""

import os
import sys

import pytest

from tests import forking
from tests.runs import ROOT

PASSING = "import pytest\ndef test_passing(): pass\n"
SKIPPED = {
    "a module": "pytest.importorskip('absent')",
    "a marker": "@pytest.mark.skipif(True, reason='absent')\ndef test_it(): pass",
    "a call": "def test_it(): pytest.skip('absent')",
}
ON_A_GPU = "@pytest.mark.gpu\ndef test_it(): pytest.skip('absent')"


@pytest.fixture
def run(tmp_path):
    def run_with(source, *options, why_no_gpu="no driver"):
        (tmp_path / "pytest.ini").write_text("[pytest]\nmarkers = gpu")
        conftest = f"from tests import skips\nskips.why_no_gpu = lambda: {why_no_gpu!r}"
        (tmp_path / "conftest.py").write_text(f"{conftest}\nfrom tests.conftest import *")
        (tmp_path / "test_passing.py").write_text(PASSING)
        (tmp_path / "test_it.py").write_text(f"import pytest\n{source}")
        path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        variables = {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-m", "pytest", *options]
        return forking.run(command, tmp_path, os.environ | variables)

    return run_with


@pytest.mark.parametrize("way", SKIPPED)
def test_a_skip_fails_only_with_the_option(run, way):
    assert run(SKIPPED[way]).returncode == 0
    strict = run(SKIPPED[way], "--fail-on-skip")
    assert strict.returncode != 0
    assert "--fail-on-skip forbids this" in strict.stdout
    assert "absent" in strict.stdout


def test_a_gpu_test_is_excused_only_without_a_gpu(run):
    assert "1 passed, 1 skipped" in run(ON_A_GPU, "--fail-on-skip").stdout
    assert "1 failed, 1 passed" in run(ON_A_GPU, "--fail-on-skip", why_no_gpu=None).stdout


def test_an_expected_failure_is_no_skip(run):
    assert run("@pytest.mark.xfail\ndef test_it(): 1 / 0", "--fail-on-skip").returncode == 0
