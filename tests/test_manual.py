"""The manual's pictures, against the pages that show them."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_each_picture_has_one_call_on_all_the_pages_that_show_it():
    script = runpy.run_path(str(ROOT / "docs" / "images" / "make_images.py"))
    counts = {name: len(calls) for name, calls in script["calls_shown"]().items()}
    assert counts == dict.fromkeys(script["MAKERS"], 1)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere_in_the_repository(page):
    """Sphinx checks only the built manual, which has pages that the repository lacks."""
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
