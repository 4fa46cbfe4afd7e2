"""Damage to the transcripts of conversations, and to the sessions of outside agents."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from gitteam.agent.outside import session
from gitteam.agent.transcript import Transcript
from gitteam.agent.transcript_records import LIMIT, is_over_limit
from gitteam.board.board import Board
from gitteam.events import EventLog, Notice, events_of_type
from gitteam.model.messages import PromptPrefix
from gitteam.paths import TeamPaths
from gitteam.records import read_record
from gitteam.team.members.prompts import conversation_of, lead_conversation
from gitteam.team.state.lost_conversations import describe_loss, lost_at
from gitteam.team.state.run_info import last_run
from gitteam.team.user.damage.finding import (
    Backup,
    DamageFinding,
    is_being_written,
    is_damaged,
    set_aside,
)

_STARTS_AGAIN = "The conversation starts again."


def damaged_transcripts(paths: TeamPaths) -> Iterator[DamageFinding]:
    for file in sorted(paths.transcripts.glob("*.jsonl")):
        if is_over_limit(file):
            yield set_aside(file, f"is over {LIMIT}", _STARTS_AGAIN)
            continue
        transcript, size = Transcript.read(file)
        if transcript.damaged:
            yield DamageFinding(f"{file} is damaged.", partial(_start_from_recap, file))
        elif not size and not is_being_written(paths):
            yield set_aside(file, "holds no record", _STARTS_AGAIN)


def lost_transcripts(paths: TeamPaths) -> Iterator[DamageFinding]:
    """Find the lost transcripts of the lead and of open tasks that no warning has named."""
    tasks = Board(paths).tasks().values()
    conversations = [conversation_of(task) for task in tasks if task.attempt and not task.finished]
    if run := last_run(paths):
        conversations.append(lead_conversation(run.id))
    for conversation in conversations:
        if not (last_reply := lost_at(paths, conversation)):
            continue
        loss = describe_loss(paths, conversation)
        notices = events_of_type(paths.events, Notice)
        if not any(each.time > last_reply and each.text.startswith(loss) for each in notices):
            yield DamageFinding(f"{loss}.", partial(_log_loss, paths, loss))


def damaged_sessions(paths: TeamPaths) -> Iterator[DamageFinding]:
    for file in sorted(paths.transcripts.glob("*.session.json")):
        if is_damaged(partial(read_record, file, session.VERSION, session.SHAPE)):
            yield set_aside(file, "is damaged", "The agent goes on from a recap.")


def _start_from_recap(file: Path, backup: Backup) -> str:
    backup.copy(file)
    transcript = Transcript.load(file.parent, file.stem)
    # A context for no model is never sent, so the next turn replaces it with a recap.
    transcript.start(PromptPrefix(model="", system="", tools=[]), transcript.messages)
    return "The conversation goes on from a recap of what can be read."


def _log_loss(paths: TeamPaths, loss: str, _: Backup) -> str:
    EventLog(paths.events).warn(f"{loss}.")
    return f"It cannot be restored. {_STARTS_AGAIN}"
