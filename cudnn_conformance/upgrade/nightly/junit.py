"""One JUnit file for a night: each phase's tests, and the gate's verdict."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from ..gate import Decision, render


def write_junit(phases: Mapping[str, Path], decision: Decision, file: Path) -> None:
    root = Element("testsuites")
    failures, errors = (str(int(decision.exit_code == code)) for code in (1, 2))
    gate = SubElement(root, "testsuite", name="gate", tests="1", failures=failures, errors=errors)
    case = SubElement(gate, "testcase", classname="gate", name="against the baseline")
    if decision.exit_code:
        kind = "failure" if decision.exit_code == 1 else "error"
        SubElement(case, kind, message=decision.grounds).text = render(decision, "markdown")
    for name, own in phases.items():
        with suppress(OSError, ElementTree.ParseError):  # the gate tells of a phase that died
            for suite in ElementTree.parse(own).iter("testsuite"):
                suite.set("name", name)
                root.append(suite)
    ElementTree.ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)
