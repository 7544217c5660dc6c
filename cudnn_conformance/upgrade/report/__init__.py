"""One HTML page, which needs no network and no other file."""

from .page import write_page, write_report

__all__ = ["write_page", "write_report"]
