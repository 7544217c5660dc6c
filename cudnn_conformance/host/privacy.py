"""Keeping names out of what is made for sharing: case files and scripts."""

import re
import socket
from pathlib import Path

NAME = r"[^\s/'\"`,;()]+"
# Also after a compiler's flag or `file:`. A folder's name may have a space in it.
PATH = re.compile(rf"(?:(?<![\w/)\]])|(?<=\B-[IL]))(?:~|\.\.?)?/+(?:{NAME}(?: {NAME})?/)+({NAME})?")


def anonymous(text: str) -> str:
    """With each path cut to its file, and without the host's and the user's name."""
    home, host = Path.home(), socket.gethostname()
    text = PATH.sub(
        lambda path: f".../{path[1]}" if "." in (path[1] or "") else "...",
        text.replace(str(home), "/home/user") if home.name else text,
    )
    for name, stand_in in ((host, "HOST"), (host.partition(".")[0], "HOST"), (home.name, "USER")):
        if name:  # but not as a word of an id
            text = re.sub(rf"(?<![a-zA-Z0-9-]){re.escape(name)}(?![a-zA-Z0-9])", stand_in, text)
    return text
