"""A program that writes saved messages where cuDNN would: NAME writes a log, and `!CODE` runs."""

import os
import sys
from pathlib import Path

destination = Path(os.environ["CUDNN_LOGDEST_DBG"].replace("%i", str(os.getpid())))
with destination.open("wb", buffering=0) as log:
    for word in sys.argv[1:]:
        if word.startswith("!"):
            exec(word[1:])
        else:
            log.write(text := (Path(__file__).parents[1] / "logs/programs" / word).read_bytes())
