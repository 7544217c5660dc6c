"""The ctypes binding against the headers and the library in cuDNN's wheel."""

import ctypes
import re
import subprocess
import sys
from enum import IntEnum
from pathlib import Path

import pytest

from cudnn_conformance.libcudnn import constants, status
from cudnn_conformance.libcudnn.legacy import Advice
from cudnn_conformance.libcudnn.signatures import QUERIES, SIGNATURES

ENUMS = [
    value
    for module in (constants, status)
    for value in vars(module).values()
    if isinstance(value, type) and issubclass(value, IntEnum) and value is not IntEnum
]
FUNCTIONS = {name: (ctypes.c_int, arguments) for name, arguments in SIGNATURES.items()} | QUERIES
SCALARS = {
    "void": None,
    "int": ctypes.c_int,
    "int32_t": ctypes.c_int32,
    "int64_t": ctypes.c_int64,
    "unsigned": ctypes.c_uint,
    "uint32_t": ctypes.c_uint32,
    "unsigned long long": ctypes.c_ulonglong,
    "size_t": ctypes.c_size_t,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "cudaStream_t": ctypes.c_void_p,
}
# Releases add to these. From this one on, the headers have all that the binding names.
GROWING, NEWEST_MINOR = (status.Status, constants.KnobType, constants.NumericalNote), 29
PRINT_EXPORTED = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
print(*(name for name in sys.argv[2:] if hasattr(library, name)))
"""


class Headers:
    def __init__(self, folder):
        text = "\n".join(path.read_text() for path in sorted(folder.glob("cudnn*.h")))
        text = re.sub(r"/\*.*?\*/|//[^\n]*", " ", text, flags=re.DOTALL)
        self.expressions = dict(re.findall(r"^#define (\w+) +(\S.*)", text, flags=re.MULTILINE))
        self.code = re.sub(r"^#.*|\b(CUDNN_DEPRECATED\w*|const)\b", "", text, flags=re.MULTILINE)

        pointers = re.findall(r"typedef [\w ]+\(?\* *(\w+)", self.code)
        self.types = SCALARS | dict.fromkeys(pointers, ctypes.c_void_p)
        for body, name in re.findall(
            r"typedef enum\s*\w*\s*\{(.*?)\}\s*(\w+)", self.code, re.DOTALL
        ):
            self.types[name] = ctypes.c_int
            implied = "0"
            for member, stated in re.findall(r"(\w+)\s*(?:=([^,]+))?", body):
                self.expressions[member] = stated or implied
                implied = f"{member} + 1"

    def evaluate(self, expression):
        expression = expression.strip("() \n")
        if shift := re.fullmatch(r"(.+)<<(.+)", expression):
            return self.evaluate(shift[1]) << self.evaluate(shift[2])
        if "+" in expression:
            return sum(map(self.evaluate, expression.split("+")))
        if expression in self.expressions:
            return self.evaluate(self.expressions[expression])
        return int(expression.rstrip("U"), 0)

    def values(self, names):
        return {name: self.evaluate(name) for name in names if name in self.expressions}

    def signature(self, function):
        found = re.search(rf"(\w+[ *]+)CUDNNWINAPI\s+{function}\((.*?)\)", self.code, re.DOTALL)
        assert found, f"the headers do not declare {function}"
        arguments = [] if found[2] == "void" else found[2].split(",")
        return self.c_type(f"{found[1]} result"), tuple(map(self.c_type, arguments))

    def c_type(self, declaration):
        if "*" in declaration or "[" in declaration:
            return ctypes.c_void_p
        *words, _name = declaration.split()
        return self.types[" ".join(words)]


@pytest.fixture(scope="module")
def wheel():
    for entry in sys.path:
        if (folder := Path(entry, "nvidia", "cudnn")).joinpath("include").is_dir():
            return folder
    pytest.skip("needs cuDNN's headers: install nvidia-cudnn-cu12 or nvidia-cudnn-cu13")


@pytest.fixture(scope="module")
def headers(wheel):
    return Headers(wheel / "include")


def test_the_enums_are_found():
    assert {constants.DataType, constants.Attribute, status.Status} <= set(ENUMS)


@pytest.mark.parametrize("enum", ENUMS, ids=lambda enum: enum.__name__)
def test_enum_has_the_values_of_the_headers(headers, enum):
    ours = {enum.__doc__ + name: member.value for name, member in enum.__members__.items()}
    theirs = headers.values(ours)
    if enum in GROWING and headers.evaluate("CUDNN_MINOR") < NEWEST_MINOR:
        assert theirs
        ours = {name: ours[name] for name in theirs}
    assert ours == theirs


@pytest.mark.parametrize("function", FUNCTIONS)
def test_function_has_the_signature_of_the_headers(headers, function):
    assert FUNCTIONS[function] == headers.signature(function)


@pytest.mark.parametrize("direction", ["Fwd", "BwdData", "BwdFilter"])
def test_advice_has_the_fields_of_the_headers(headers, direction):
    body = re.search(
        rf"struct cudnnConvolution{direction}AlgoPerfStruct \{{(.*?)\}}", headers.code, re.DOTALL
    )
    fields = re.findall(r"(\w+) (\w+)(?:\[(\d+)\])?;", body[1])
    types = headers.types
    theirs = [
        (name, types[kind] * int(size) if size else types[kind]) for kind, name, size in fields
    ]
    assert list(Advice._fields_) == theirs


def test_library_exports_every_function(wheel):
    # In a process of its own, because a loaded library cannot be taken out of this one.
    library = wheel / "lib" / "libcudnn.so.9"
    command = [sys.executable, "-c", PRINT_EXPORTED, library, *FUNCTIONS, "cudnnNoSuchFunction"]
    exported = subprocess.check_output(command, text=True, timeout=60)
    assert exported.split() == list(FUNCTIONS)
