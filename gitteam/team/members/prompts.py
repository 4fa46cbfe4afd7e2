"""The briefings and prompts that a run adds to the system prompt of each role."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from gitteam.agent.base import Note
from gitteam.board.remarks import Remark
from gitteam.board.task import Decision, Task
from gitteam.config import Config
from gitteam.events import MemberChanged
from gitteam.git.history import TASK_TRAILER, subject_list
from gitteam.git.repo import Repo
from gitteam.review.panel import extra_lenses
from gitteam.roles.library import Roles
from gitteam.roles.role import Role
from gitteam.team.lifecycle.decisions import CHANGE_REJECTED

_NOTES_SHOWN = 8_000
_SUBJECTS_SHOWN = 4
_RESEARCH = "\n\nThis is research: no file you change will land. Submit your full report."
_EDITED = "\n\nThe task was edited. This text replaces any earlier one."
_MESSAGE_IS_DUE = (
    "The `summary` of your Submit becomes the commit message. Have it describe the whole change, "
    "for a reader who knows of no earlier attempt or review."
)
_MESSAGE_STANDS = (
    "If you call Submit again, `summary` is your reply to the reviewer. The change keeps the "
    "commit message below. If that no longer describes all of it, also pass `new_message`.\n\n"
)


def note(text: str, *occasion: object, interrupts: bool = True) -> Note:
    """Make a Note whose id is a hash of `text` and `occasion`, so it is never sent twice."""
    digest = hashlib.sha256(repr((text, occasion)).encode()).hexdigest()
    return Note(digest[:16], text, interrupts=interrupts)


def introduction(member: str, task: Task, preparation: str) -> Note:
    """Tell a teammate its name, and how the preparation of its worktree went."""
    text = f"You are {member}. {preparation}".strip()
    occasion = _this_try(task) if preparation else ""
    return note(text, occasion, interrupts=False)


def _this_try(task: Task) -> object:
    """Tell one try at a task from the next, although a conflict does not count as a round."""
    return (task.rounds, task.conflicts) if task.conflicts else task.rounds


def conversation_of(task: Task) -> str:
    return f"task-{task.id}-{task.conversation}"


def lead_conversation(run_id: str) -> str:
    return f"lead-{run_id}"


def working(
    member: str, role: str, task: Task | None, conversation: str, detail: str
) -> MemberChanged:
    """Make the event that says what a member is doing now."""
    return MemberChanged(
        member=member,
        task_id=task.id if task else None,
        state="working",
        role=role,
        detail=detail,
        conversation=conversation,
    )


def teammate_briefing(repo: Repo, config: Config, tip: str) -> str:
    """Write the rules for teammates. They name no task, so that all share one cached prefix."""
    subjects = subject_list(repo.git, tip, _SUBJECTS_SHOWN, without_trailer=TASK_TRAILER)
    network = "" if config.network else " Commands have no network."
    if config.hosts and not config.network:
        network = f" Commands reach only these hosts: {', '.join(config.hosts)}."
    return "\n".join(
        [
            f"You work in your own worktree; gitteam makes the commits.{network}",
            f"After Submit, a change lands if `{config.ci}` passes and a reviewer agrees.",
            "Write the commit message in the style of this history:",
            *(subject.rstrip() for subject in subjects.splitlines()),
        ]
    )


def offered_roles(config: Config, roles: Roles) -> list[Role]:
    if config.roles:
        return [role for role in roles.all() if role.name in config.roles]
    return [role for role in roles.all() if role.mode != "local"]


def lead_briefing(config: Config, roles: Roles, target: str) -> str:
    offered = []
    for role in offered_roles(config, roles):
        splits = " (splits its task into child tasks)" if role.mode == "lead" else ""
        summary = "".join(role.description.splitlines()[:1])
        offered.append(f"- {role.name}{splits}: {summary[:300]}")
    arrives = "is pushed to a pull request for" if config.land == "pr" else "lands on"
    return "\n".join(
        [
            f"Up to {config.teammates} teammates work at once. A change {arrives} "
            f"`{target}` only if `{config.ci}` passes and a reviewer agrees. "
            "You read that branch as committed.",
            f"Roles that a task can name (the default is {config.default_role}):",
            *offered,
            f"Review lenses that a task can add: {', '.join(extra_lenses(roles))}.",
        ]
    )


def describe(task: Task) -> str:
    parts = [f"# Task {task.id}: {task.title}", task.body]
    if task.acceptance:
        parts.append("Acceptance criteria:\n" + "\n".join(f"- {item}" for item in task.acceptance))
    if task.scope:
        rule = "A change elsewhere waits for a person" if task.strict_scope else "This is a guess"
        parts.append(f"Write scope: {', '.join(task.scope)}. {rule}.")
    return "\n\n".join(filter(None, parts))


def description(task: Task, remarks: Sequence[Remark], ending: str = "") -> Note:
    """Describe the task as it is now. Each edit gives a new note, even one that undoes another."""
    text = describe(task) + (ending or (_RESEARCH if task.type == "research" else ""))
    edits = [remark.id for remark in remarks if remark.kind == "edit"]
    return replace(note(text + (_EDITED if edits else ""), *edits[-1:]), lasting=True)


def task_notes(
    task: Task, tasks: Mapping[str, Task], team_notes: Mapping[str, str], remarks: Sequence[Remark]
) -> list[Note]:
    """List the notes that follow the task's brief. Its conversation skips those it has had."""
    notes = []
    quoted = {(remark.about, remark.text) for remark in remarks}
    other_notes = {name: text for name, text in team_notes.items() if (name, text) not in quoted}
    if background := _background(task, tasks, other_notes):
        # The fixed id sends this only once. Later team notes are read with the Notes tool.
        notes.append(Note("background", background, interrupts=False))
    if task.attempt > 1 and not task.submission:
        resumed = "This task was set aside and is now yours. The work so far is in the worktree."
        notes.append(note(resumed, task.attempt, interrupts=False))
    if task.feedback:
        occasion = (task.attempt, _this_try(task), task.submission)
        notes.append(note(_feedback(task, remarks), *occasion))
    decided = None if task.awaits_decision else task.decision
    # The remarks lack a lead's decision, and one that an earlier gitteam stored.
    if decided and decided.kind != "change" and (decided.text, decided.reply) not in quoted:
        notes.append(note(_decision_text(decided), task.rounds))
    if task.type == "change" and (task.summary or task.feedback):
        text = _MESSAGE_STANDS + task.summary if task.summary else _MESSAGE_IS_DUE
        notes.append(replace(note(text, interrupts=False), quiet=True))
    return notes


def _feedback(task: Task, remarks: Sequence[Remark]) -> str:
    """Say why the work came back, without repeating a reason that the brief has just given."""
    rejections = (remark for remark in remarks if remark.kind == "rejection")
    if any(task.feedback == f"{CHANGE_REJECTED} {each.text}".strip() for each in rejections):
        return "Your change has not landed. Do what the person said, and submit it again."
    return task.feedback


def _decision_text(decision: Decision) -> str:
    if decision.kind == "question":
        text = f"The person answers: {decision.reply}"
    elif decision.granted:
        text = f"Your plan is approved; carry it out. {decision.reply}"
    else:
        text = f"Your plan was rejected; propose another. {decision.reply}"
    return f"{text.strip()}\n\nThe {decision.kind} was:\n{decision.text}"


def _background(task: Task, tasks: Mapping[str, Task], team_notes: Mapping[str, str]) -> str:
    parts = []
    if task.plan_first:
        parts.append("Until your plan is approved you can only read. Study, then call ProposePlan.")
    if task.land_with:
        parts.append(f"You start from the work of task {task.land_with}; both land as one commit.")
    for earlier in filter(None, map(tasks.get, dict.fromkeys([*task.after, *task.conditions]))):
        if earlier.landing:
            parts.append(
                f"Task {earlier.id} came before yours: commit {earlier.landing.commit[:10]}."
            )
        elif earlier.summary:
            parts.append(f"Report of task {earlier.id}:\n{earlier.summary}")
    room = _NOTES_SHOWN
    for name, text in shared_notes(team_notes).items():
        room -= len(text)
        parts.append(f"Team note `{name}`:\n{text if room >= 0 else '(read it with Notes)'}")
    return "\n\n".join(parts)


def shared_notes(team_notes: Mapping[str, str]) -> dict[str, str]:
    """Leave out the notes in folders, which are the roles' own memories."""
    return {name: text for name, text in team_notes.items() if "/" not in name}


def board_line(task: Task) -> str:
    after = f"after {', '.join(task.after)}" if task.after else ""
    scope = f"scope {', '.join(task.scope)}" if task.scope else ""
    outcome = f"answered {task.outcome}" if task.outcome and task.finished else ""
    facts = [
        task.status,
        task.owner,
        after,
        task.condition_text,
        outcome,
        scope,
        task.reason.partition("\n")[0],
    ]
    return f"{task.id} [{'; '.join(filter(None, facts))}] {task.title}"
