"""Renders the Markdown that people and models write, so that it can run and load nothing."""

from markdown_it import MarkdownIt
from markupsafe import Markup

from gitteam.text import printable

_TOP_HEADING = 4


class _SafeMarkdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://", "mailto:"))


# HTML stays text, and an image becomes a link. Logs and lists rely on their line breaks.
_PARSER = _SafeMarkdown("js-default", {"html": False, "breaks": True}).disable("image")


def render_markdown(text: str) -> Markup:
    tokens = _PARSER.parse(text)
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):
            # The larger headings are the report's own.
            token.tag = f"h{min(int(token.tag[1]) + _TOP_HEADING - 1, 6)}"
    page = _PARSER.renderer.render(tokens, _PARSER.options, {})
    # An entity can spell a control character.
    return Markup('<div class="markdown">{}</div>').format(Markup(printable(page)))
