"""Each op's reference, for the suites that take every op."""

from importlib import import_module

from cudnn_conformance.numerics import Reference
from cudnn_conformance.ops import OPS

REFERENCES: dict[str, Reference] = {
    name: getattr(import_module(f"reference.{name}"), name) for name in OPS
}
