"""A stand-in backend is one module, which serves as the file of each of its ops too."""

import sys


def serve_as(module, ops):
    sys.modules[module].__path__ = []
    sys.modules.update({f"{module}.{op}": sys.modules[module] for op in ops})
