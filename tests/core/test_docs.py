"""The manual says what the product does."""

import re
from pathlib import Path

import pytest

from gitteam.config import KEYS
from tests.support.api_examples import examples_in, run_example

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = examples_in(ROOT / "docs/api.md")
PRINTS = [r"csv \w{40}\n\w+ \w{40}\n", r"\w+ landed as \w{40}\n", "SHIP Good.\n"]


@pytest.mark.parametrize(("code", "printed"), list(zip(EXAMPLES, PRINTS, strict=True)), ids="123")
def test_the_api_examples_run(project, model, code, printed):
    assert re.fullmatch(printed, run_example(code, project, model))


def test_every_setting_is_documented():
    page = (ROOT / "docs/config.md").read_text()

    assert [key for key in KEYS if f"`{key}`" not in page] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_architecture_page_names_only_files_that_exist():
    page = (ROOT / "docs/architecture.md").read_text()
    paths = re.findall(r"`([\w/]+(?:\.py|/))`", page)

    missing = [p for p in paths if not any((ROOT / top / p).exists() for top in ("", "gitteam"))]

    assert paths and missing == []
