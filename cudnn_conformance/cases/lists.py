"""The case lists that ship, by name. A folder's name stands for all the lists in it."""

from difflib import get_close_matches
from pathlib import Path

from .base import Case, CaseError
from .parsing import read_case_file


def lists_in(folder: Path) -> dict[str, list[Path]]:
    files = sorted(folder.rglob("*.txt"))
    groups = {f.parent.name: sorted(f.parent.glob("*.txt")) for f in files if f.parent != folder}
    return groups | {file.stem: [file] for file in files}


def read_file_or_list(name: str, folder: Path) -> list[Case]:
    """A file of that name comes first."""
    path, lists = Path(name), lists_in(folder)
    files = lists.get(name.strip().lower())
    if files and (path.is_dir() or not path.exists()):
        return [case for file in files for case in read_case_file(file)]
    if name == path.stem and not path.exists():
        close = get_close_matches(name.lower(), lists, n=1)
        hint = f"did you mean {close[0]}?" if close else f"those are {', '.join(sorted(lists))}"
        raise CaseError(f"{name}: No such file, and no list that ships; {hint}")
    return read_case_file(path)
