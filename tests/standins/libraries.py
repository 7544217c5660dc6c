"""Folders that pass for a cuDNN. Their libraries only answer for their version."""

import shutil
import subprocess
import zipfile

import pytest

from cudnn_conformance.libcudnn.discovery import CHECKED, SUB_LIBRARIES
from cudnn_conformance.libcudnn.signatures import QUERIES, SIGNATURES

needs_a_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


def libraries(folder, version_check=0, version=91900, cuda=13):
    """As `pip install --target` leaves them."""
    lib = folder / "nvidia/cudnn/lib"
    lib.mkdir(parents=True)
    answers = dict.fromkeys([*SIGNATURES, *QUERIES], 0)
    answers |= {f"cudnn{p.title()}VersionCheck": version_check * (p == "cnn") for p in CHECKED}
    answers |= {"cudnnGetVersion": version, "cudnnGetCudartVersion": 1000 * cuda}
    source = "".join(f"long {name}(void) {{ return {n}; }}" for name, n in answers.items())
    compiled = folder / "answers.o"
    subprocess.run(["cc", "-c", "-fPIC", "-xc", "-", "-o", compiled], input=source, text=True)
    for name in ("libcudnn.so.9", *(f"libcudnn_{part}.so.9" for part in SUB_LIBRARIES)):
        link = ["cc", "-shared", compiled, f"-Wl,-soname,{name}", "-o", lib / name]
        subprocess.run(link, check=True)
    return lib


def wheel(lib, index, package, version):
    """Of the libraries in that folder, for pip to find in `index`."""
    name = f"{package.replace('-', '_')}-{version}"
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(index / f"{name}-py3-none-any.whl", "w") as archive:
        for file in lib.glob("libcudnn*.so.9"):
            archive.write(file, f"nvidia/cudnn/lib/{file.name}")
        for file, text in about.items():
            archive.writestr(f"{name}.dist-info/{file}", text)
