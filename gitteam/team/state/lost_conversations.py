"""Tells a conversation whose transcript was emptied or deleted from one that has not begun."""

from gitteam.agent.transcript import transcript_path
from gitteam.events import MemberChanged, ModelCalled, events_of_type
from gitteam.paths import TeamPaths
from gitteam.storage import lines_of


def lost_at(paths: TeamPaths, conversation: str) -> float | None:
    """Return the time of the conversation's last reply, if its transcript is empty or gone."""
    lines = lines_of(transcript_path(paths.transcripts, conversation))
    if any(line.endswith(b"\n") for line, _ in lines):
        return None
    turns = events_of_type(paths.events, MemberChanged)
    if not (first := next((turn for turn in turns if turn.conversation == conversation), None)):
        return None
    # A task's conversation may pass from member to member, and from run to run.
    times = [
        call.time
        for call in events_of_type(paths.events, ModelCalled)
        if call.time > first.time and call.task_id == first.task_id
        if first.task_id or (call.member, call.run) == (first.member, first.run)
    ]
    return max(times, default=None)


def describe_loss(paths: TeamPaths, conversation: str) -> str:
    return f"{transcript_path(paths.transcripts, conversation)} is empty or gone"
