"""Reading the config out of a .keras file, as data alone."""

import json
import lzma
import zipfile
import zlib
from pathlib import Path
from typing import Any

MAX_CONFIG_BYTES = 32 * 2**20
MAX_DEPTH = 100
HDF5_SIGNATURE = b"\x89HDF"
TOO_DEEP = f"its config.json is nested too deeply; the limit is {MAX_DEPTH} levels"
# RuntimeError covers an encrypted member and an unknown compression.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)


class ModelError(ValueError):
    """A file that cannot be explained; the message is one line."""


def read_config(path: Path) -> Any:
    text = read_member(path)
    if len(text) > MAX_CONFIG_BYTES:
        raise ModelError(f"its config.json is past the limit of {MAX_CONFIG_BYTES // 2**20} MiB")
    try:
        config = json.loads(text)
    except RecursionError:
        raise ModelError(TOO_DEEP) from None
    except ValueError as error:
        raise ModelError(f"its config.json is damaged: {error}") from None
    check_depth(config)
    return config


def read_member(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            is_hdf5 = file.read(len(HDF5_SIGNATURE)) == HDF5_SIGNATURE
            if not is_hdf5:
                with zipfile.ZipFile(file) as archive, archive.open("config.json") as member:
                    return member.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise ModelError(f"it cannot be read: {error.strerror or error}") from None
    except KeyError:
        raise ModelError("it holds no config.json, so it is not a .keras model") from None
    except ZIP_ERRORS as error:
        raise ModelError(f"it is not a readable .keras archive: {error}") from None
    raise ModelError("it is in the HDF5 format; load it in Keras and save it as .keras")


def check_depth(config: Any) -> None:
    level = [config]
    for _ in range(MAX_DEPTH):
        level = [child for parent in level for child in children(parent)]
    if level:
        raise ModelError(TOO_DEEP)


def children(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []
