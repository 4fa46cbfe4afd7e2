"""What the run tells its agents. Who they are is in the role files."""

import hashlib
from collections.abc import Mapping

from gitteam.agent.base import Note
from gitteam.board.task import Task
from gitteam.team.state.context import Context

_NOTES_SHOWN = 8_000
_SUBJECTS_SHOWN = 4


def note(text: str, *occasion: object) -> Note:
    """The same words on the same occasion enter a conversation once, crash or no crash."""
    return Note(hashlib.sha256(repr((text, occasion)).encode()).hexdigest()[:16], text)


def teammate_briefing(context: Context, tip: str) -> str:
    """The same for every teammate of a run, so that they share one cached prefix."""
    subjects = context.paths.repo.git.run(
        *("log", f"-{_SUBJECTS_SHOWN}", "--no-merges", "--format=- %<(80,trunc)%s"),
        *("--invert-grep", "--grep=^Gitteam-Task:", tip),
    )
    network = "" if context.config.network else " Commands have no network."
    return "\n".join(
        [
            f"You work in your own worktree; gitteam makes the commits.{network}",
            f"After Submit, a change lands if `{context.config.ci}` passes and a reviewer agrees.",
            "Write the commit message in the style of this history:",
            *(subject.rstrip() for subject in subjects.splitlines()),
        ]
    )


def lead_briefing(context: Context) -> str:
    config = context.config
    offered = [
        f"- {role.name}{' (splits its task into child tasks)' * (role.mode == 'lead')}: "
        f"{role.description.splitlines()[0][:300]}"
        for role in context.roles.all()
        if role.name in config.roles or (not config.roles and role.mode != "local")
    ]
    return "\n".join(
        [
            f"Up to {config.teammates} teammates work at once. A change lands on "
            f"`{context.lander.target}` only if `{config.ci}` passes and a reviewer agrees. "
            "You read that branch as committed.",
            f"Roles that a task can name (the default is {config.default_role}):",
            *offered,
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


def task_notes(task: Task, tasks: Mapping[str, Task], blackboard: Mapping[str, str]) -> list[Note]:
    """Everything that a task's conversation should hold by now."""
    notes = [note(describe(task) + _manner(task))]
    if background := _background(task, tasks, blackboard):
        # Once per conversation: later notes are fetched with the Notes tool.
        notes.append(Note("background", background))
    if task.attempt > 1 and not task.submission:
        resumed = "This task was set aside and is now yours. The work so far is in the worktree."
        notes.append(note(resumed, task.attempt))
    if task.feedback:
        notes.append(note(task.feedback, task.attempt, task.rounds, task.submission))
    if (decision := task.decision) and decision.kind != "change" and not task.awaits_decision:
        if decision.kind == "question":
            text = f"The person answers: {decision.reply}"
        elif decision.granted:
            text = f"Your plan is approved; carry it out. {decision.reply}"
        else:
            text = f"Your plan was rejected; propose another. {decision.reply}"
        # A conversation that began after a reassignment has not seen what was asked.
        text = f"{text.strip()}\n\nThe {decision.kind} was:\n{decision.text}"
        notes.append(note(text, task.rounds))
    return notes


def _manner(task: Task) -> str:
    if task.type == "research":
        return "\n\nThis is research: no file you change will land. Submit your full report."
    return ""


def _background(task: Task, tasks: Mapping[str, Task], blackboard: Mapping[str, str]) -> str:
    parts = []
    if task.plan_first:
        parts.append("Until your plan is approved you can only read. Study, then call ProposePlan.")
    if task.land_with:
        parts.append(f"You start from the work of task {task.land_with}; both land as one commit.")
    for earlier in filter(None, map(tasks.get, task.after)):
        if earlier.landing:
            parts.append(
                f"Task {earlier.id} came before yours: commit {earlier.landing.commit[:10]}."
            )
        elif earlier.summary:
            parts.append(f"Report of task {earlier.id}:\n{earlier.summary}")
    room = _NOTES_SHOWN
    for name, text in shared_notes(blackboard).items():
        room -= len(text)
        parts.append(f"Team note `{name}`:\n{text if room >= 0 else '(read it with Notes)'}")
    return "\n\n".join(parts)


def shared_notes(blackboard: Mapping[str, str]) -> dict[str, str]:
    """Names with a folder are the roles' own memories."""
    return {name: text for name, text in blackboard.items() if "/" not in name}


def board_line(task: Task) -> str:
    facts = [task.status, task.owner, task.after and f"after {', '.join(task.after)}"]
    facts += [task.scope and f"scope {', '.join(task.scope)}", task.reason.partition("\n")[0]]
    return f"{task.id} [{'; '.join(fact for fact in facts if fact)}] {task.title}"
