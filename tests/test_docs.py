"""Every relative link in the Markdown files leads to a file, and to a heading that it has."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).parents[1]
# Not all of reports/, where a user's own runs lie.
PATTERNS = ("*.md", "docs/**/*.md", "reports/*.md", "reports/cudnn-*/*.md")
PAGES = sorted(page for pattern in PATTERNS for page in ROOT.glob(pattern))


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them, which numbers a repeated heading."""
    headings = re.findall(r"(?m)^#+ +(.*\S)", prose(page))
    counts = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)
    return {f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)}


def broken_links(page):
    for link in re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`]*`", "", prose(page))):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        names_heading = url.fragment and target.suffix == ".md"
        if not target.exists() or (names_heading and url.fragment not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    assert list(broken_links(page)) == []


def test_the_readme_links_to_every_page():
    readme = prose(ROOT / "README.md")
    assert [p.name for p in ROOT.glob("docs/*.md") if f"(docs/{p.name})" not in readme] == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    (tmp_path / "other.md").write_text("# A 1x1 `case`, twice\n\n```sh\n# comment\n```\n")
    sound = ["other.md", "other.md#a-1x1-case-twice", "#top", "#top-1", "https://example.org/#a"]
    broken = ["gone.md", "other.md#comment", "#top-2"]
    page = tmp_path / "page.md"
    page.write_text("# Top\n## Top\n" + " ".join(f"[`a`\nb]({link})" for link in sound + broken))
    assert list(broken_links(page)) == broken
