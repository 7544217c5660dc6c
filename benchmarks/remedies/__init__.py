"""Tries the remedy of every known issue that ships, on a GPU."""
