"""The machine, child processes, files and the terminal."""
