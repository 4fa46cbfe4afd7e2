"""The picture as styled lines. They are built from `Text`, so nothing in them is markup."""

from rich.text import Text

from gitteam import events as ev
from gitteam.text import one_line
from gitteam.ui.formatting import Tone, clock, sentence, tone_of
from gitteam.ui.run_view import GateProgress, Member, RunView

STYLES: dict[Tone, str] = {
    "plain": "",
    "quiet": "dim",
    "good": "green",
    "bad": "red",
    "attention": "yellow",
}
_ROLE_COLOURS = {
    **{name: name for name in ("red", "blue", "green", "yellow", "cyan")},
    "purple": "magenta",
    "orange": "dark_orange",
    "pink": "hot_pink",
}


def toned(word: str) -> Text:
    return Text(word, STYLES[tone_of(word)])


def event_line(event: ev.Event) -> Text:
    text, tone = sentence(event)
    return Text.assemble((clock(event.time), "dim"), " ", (text, STYLES[tone]))


def member_name(member: Member, picture: RunView) -> Text:
    colour = picture.started.colors.get(member.role, "") if picture.started else ""
    return Text(one_line(member.name), _ROLE_COLOURS.get(colour.lower(), ""))


def member_step(member: Member) -> Text:
    return Text(one_line(member.step), STYLES[tone_of(member.state)])


def change_step(change: GateProgress) -> Text:
    if change.held:
        return Text(one_line(f"held: {change.held}"), STYLES["attention"])
    return Text.assemble("CI ", toned(change.ci), ", review ", toned(change.review))
