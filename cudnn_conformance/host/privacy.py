"""Keeping names out of what is made for sharing: case files and scripts."""

import re
import socket
from pathlib import Path

FOLDERS = re.compile(r"(?<![\w.:/)\]])(?:~|\.\.?)?/(?:[^\s/'\"`,;()]+/)+")


def anonymous(text: str) -> str:
    """With each path cut to its file, and without the host's and the user's name."""
    home, host = Path.home(), socket.gethostname()
    text = FOLDERS.sub(".../", text.replace(f"{home}/", "/home/"))
    for name, stand_in in ((host, "HOST"), (host.partition(".")[0], "HOST"), (home.name, "USER")):
        if name:  # not as a word of an id, or of a file's name
            text = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", stand_in, text)
    return text
