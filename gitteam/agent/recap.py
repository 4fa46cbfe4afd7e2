"""Writes the recap that a new context starts from when the old one cannot go on."""

from collections.abc import Sequence

from gitteam.agent.transcript import Step
from gitteam.text import clipped

SUMMARY_REQUEST = (
    "Your context is nearly full and is about to be replaced. Call no tool. Write the notes you "
    "need to carry on: what is done, what you learned and decided, which files matter, what "
    "failed, and what remains. Your instructions and mail will be repeated, so leave them out."
)
_LONGEST_PART = 40_000
_STEP_LENGTH = 600


def recap(steps: Sequence[Step], summary: str, full_size: int | None) -> str:
    """Join the first prompt, the latest mail, the summary and the latest steps.

    If the old context was full at `full_size` characters, the steps get at most an eighth of that.
    """
    room = _LONGEST_PART if full_size is None else min(_LONGEST_PART, full_size // 8)
    first, *later = [step.text for step in steps if step.kind == "prompt"] or [""]
    summaries = [step.text for step in steps if step.kind == "summary"]
    actions = [
        f"[{step.kind}] {clipped(step.text, _STEP_LENGTH)}"
        for step in steps
        if step.kind in ("said", "call", "result", "error")
    ]
    parts = {
        "Later instructions and mail": _newest(later, _LONGEST_PART),
        "Your notes": summary or "".join(summaries[-1:]),
        "Your latest steps, shortened": _newest(actions, room),
    }
    return "\n\n".join(
        [
            first,
            "You were already working on this, and your context was replaced. Your changes to "
            "files are still there. Carry on from where you were.",
            *(f"## {title}\n\n{text}" for title, text in parts.items() if text),
        ]
    )


def _newest(texts: Sequence[str], limit: int) -> str:
    newest: list[str] = []
    for text in reversed(texts):
        if limit <= 0:
            break
        newest.append(clipped(text, limit))
        limit -= len(text)
    return "\n\n".join(reversed(newest))
