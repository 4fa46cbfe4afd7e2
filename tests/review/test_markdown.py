import random
import re

import pytest
from markdown_it import MarkdownIt

from gitteam.review.base import Finding, Review, Skipped
from gitteam.review.output.markdown import (
    comment_markdown,
    escape_paragraph,
    escape_text,
    join_up_to,
    review_markdown,
)

PIECES = [
    *("`", "``", "```", "\\", "\n", "\n\n", " ", "    ", "~~~", "a", "*", "-->", "<!--", "&#64;b"),
    *("@someone", "#12", "<img src=x>", "![a](b)", "[a](b)", "https://example.invalid/", "www.a.b"),
]


@pytest.mark.parametrize("seed", range(4))
def test_no_text_becomes_a_mention_link_or_html(seed):
    dice = random.Random(seed)

    def text():
        return "".join(dice.choices(PIECES, k=dice.randrange(1, 16)))

    for _ in range(300):
        words = {name: text() for name in ("file", "quote", "problem", "fix", "suggestion")}
        finding = Finding(severity="major", line=1, **words)
        skipped = (Skipped(file=text(), reason="binary file"),)
        review = Review(verdict="REWORK", summary=text(), findings=(finding,), skipped=skipped)
        for page in (review_markdown(review), comment_markdown(finding)):
            blocks = MarkdownIt().parse(page)
            tokens = [*blocks, *(child for block in blocks for child in block.children or ())]
            live = {"html_block", "html_inline", "link_open", "image"}
            assert not live & {token.type for token in tokens}, page
            shown = " ".join(token.content for token in tokens if token.type == "text")
            assert not re.search(r"@\w|#\d|://|www\.", shown), page


def test_code_spans_stay_as_they_are():
    assert escape_paragraph("Use `@cache` on `a[0]`, <b>") == r"Use `@cache` on `a[0]`, \<b\>"
    assert escape_paragraph("``a`<b>`` and `<c>") == r"``a`<b>`` and \`\<c\>"


@pytest.mark.parametrize(
    "text",
    [
        "Ask @me:\n```python\nif a < b:\n    @cache\n```\nThen <b>.",
        "Ask `x` @me: ```python\r\nif a < b:\r\n    @cache\r\n```",
        "1. Ask @me:\n   ~~~python\n   if a < b:\n       @cache\n   ~~~",
        "```python\nif a < b:\n    @cache",
    ],
    ids=["plain", "after words", "in a list", "left open"],
)
def test_fenced_code_survives(text):
    finding = Finding(severity="major", file="a", line=1, quote="", problem=text, fix=text)
    review = Review(verdict="REWORK", summary=text, findings=(finding,))
    for page, count in ((comment_markdown(finding), 2), (review_markdown(review), 3)):
        fences = [(t.info, t.content) for t in MarkdownIt().parse(page) if t.type == "fence"]
        assert fences == [("python", "if a < b:\n    @cache\n")] * count
        assert "@me" not in page


def test_a_fence_in_prose_is_never_a_suggestion_to_commit():
    assert escape_text("```suggestion\nx = 1\n```") == "```\nx = 1\n```"


def test_a_long_page_is_cut_between_blocks_and_says_so():
    assert join_up_to(["aaaa", "bbbb", "cccc"], 16, "more") == "aaaa\n\nbbbb\n\nmore"
