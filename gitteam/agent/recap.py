"""What a new context starts from when the old one is full."""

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


def recap(steps: Sequence[Step], summary: str, old_size: int) -> str:
    """The first prompt whole, then the latest mail and steps, in a fraction of `old_size`."""
    room = min(_LONGEST_PART, old_size // 8)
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


def _newest(texts: Sequence[str], room: int) -> str:
    kept: list[str] = []
    for text in reversed(texts):
        if room <= 0:
            break
        kept.append(clipped(text, room))
        room -= len(text)
    return "\n\n".join(reversed(kept))
