"""Case files, and the lists that ship. A folder's name stands for all the lists in it."""

from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from ..cases import Case, CaseError
from . import parse_case

MAX_FILE_BYTES = 32 * 2**20


class Line(NamedTuple):
    case: Case | None
    comment: str


def lists_in(folder: Path) -> dict[str, list[Path]]:
    files = sorted(folder.rglob("*.txt"))
    groups = {f.parent.name: sorted(f.parent.glob("*.txt")) for f in files if f.parent != folder}
    return groups | {file.stem: [file] for file in files}


def read_file_or_list(name: str, folder: Path) -> list[Case]:
    return [line.case for line in lines_of_file_or_list(name, folder) if line.case]


def lines_of_file_or_list(name: str, folder: Path) -> list[Line]:
    """A file of that name comes first."""
    path, lists = Path(name), lists_in(folder)
    files = lists.get(name.strip().lower())
    if files and (path.is_dir() or not path.exists()):
        return [line for file in files for line in read_lines(file)]
    if name == path.stem and not path.exists():
        close = get_close_matches(name.lower(), lists, n=1)
        hint = f"did you mean {close[0]}?" if close else f"those are {', '.join(sorted(lists))}"
        raise CaseError(f"{name}: No such file, and no list that ships; {hint}")
    return read_lines(path)


def read_case_file(path: Path) -> list[Case]:
    return [line.case for line in read_lines(path) if line.case]


def read_lines(path: Path) -> list[Line]:
    lines = lines_in(path)
    if not any(line.case for line in lines):
        raise CaseError(f"{path}: the file holds no case id")
    return lines


def lines_in(path: Path) -> list[Line]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise CaseError(f"{path}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise CaseError(f"{path}: the file is past the limit of {MAX_FILE_BYTES >> 20} MiB")

    lines = []
    for number, line in enumerate(content.splitlines(), start=1):
        words, _, comment = line.partition(b"#")
        try:
            text = words.decode("utf-8-sig").strip()
            case = parse_case(text) if text else None
            lines.append(Line(case, " ".join(comment.decode(errors="replace").split())))
        except UnicodeDecodeError:
            raise CaseError(f"{path}, line {number}: not UTF-8 text; save it as UTF-8") from None
        except CaseError as error:
            raise CaseError(f"{path}, line {number}: {error}") from None
    return lines
