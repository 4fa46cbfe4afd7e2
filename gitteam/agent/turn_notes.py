"""Adds to a turn's mail the instructions for the files that it works on, and what hooks say."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from gitteam.agent.base import Inbox, Note
from gitteam.agent.prompt.instructions import Instructions, section
from gitteam.agent.tools.call_guards import CallGuards
from gitteam.agent.tools.permissions import relative_path
from gitteam.agent.transcript import Transcript
from gitteam.guards.calls import named_files
from gitteam.guards.hooks.runner import HookStopped
from gitteam.guards.shell import everything_run
from gitteam.model.messages import ContentBlock, calls_in


@dataclass
class TurnNotes:
    """The turn's Inbox. Instructions follow from the transcript, so a resume loses none."""

    mail: Inbox
    transcript: Transcript
    instructions: Instructions
    calls: CallGuards
    _notes: dict[str, Note] = field(default_factory=dict)
    _seen_calls: set[str] = field(default_factory=set)

    async def begin(self) -> None:
        """Restore what the conversation has loaded, and put new prompts to UserPromptSubmit."""
        guards = self.calls.agent
        for call in self._calls_made():
            if call["name"] == "Skill":
                guards.load_skill(str(call["input"].get("skill")))
        assignment = guards.assignment
        if assignment.review:
            await self._add_instructions(assignment.review.paths)
        prompts = [note.text for note in assignment.prompts if self._is_new(note.id)]
        if prompts and not (assignment.callers or assignment.review):
            hooks = guards.hooks_for("UserPromptSubmit")
            answer = await guards.run(hooks, prompt="\n\n".join(prompts))
            if answer.refusal:
                raise HookStopped(f"A UserPromptSubmit hook refused the prompt: {answer.refusal}")
            self._add_context(answer.context)

    async def before_request(self) -> None:
        """Run the PostToolBatch hooks. Raise HookStopped if any hook has stopped the agent."""
        guards, finished = self.calls.agent, self.calls.finished
        self.calls.finished = []
        if finished and not guards.stop_reason:
            try:
                answer = await guards.run(guards.hooks_for("PostToolBatch"), tool_calls=finished)
                self._add_context(answer.context)
                if answer.refusal:
                    guards.stop_reason = f"A PostToolBatch hook stopped it: {answer.refusal}"
            except HookStopped as stop:
                guards.stop_reason = str(stop)
        if guards.stop_reason:
            raise HookStopped(guards.stop_reason)

    async def on_reply(self, text: str) -> None:
        """Handle a reply that would end the turn. A Stop hook's objection makes it go on."""
        assignment = self.calls.agent.assignment
        if not assignment.must_call and (objection := await self.calls.before_stop(text)):
            self._add(Note(f"stop-hook:{self.transcript.replies}", objection))
        elif assignment.on_reply:
            await assignment.on_reply(text)

    async def unread(self) -> list[Note]:
        new_calls = [call for call in self._calls_made() if call["id"] not in self._seen_calls]
        self._seen_calls.update(call["id"] for call in new_calls)
        await self._add_instructions([path for call in new_calls for path in self._paths_of(call)])
        own = [note for note in self._notes.values() if self._is_new(note.id)]
        return [*own, *await self.mail.unread()]

    async def mark_read(self, ids: Sequence[str]) -> None:
        await self.mail.mark_read([note_id for note_id in ids if note_id not in self._notes])

    async def _add_instructions(self, paths: Sequence[str]) -> None:
        found = await asyncio.to_thread(self.instructions.for_paths, paths) if paths else {}
        for text, path in found.items():
            digest = hashlib.sha256(text.encode()).hexdigest()[:16]
            self._add(Note(f"instructions:{digest}", section(path, text), quiet=True))

    def _add_context(self, texts: list[str]) -> None:
        if texts:
            note_id = f"hook:{self.transcript.replies}:{len(self.transcript.note_ids)}"
            self._add(Note(note_id, "A hook adds: " + "\n\n".join(texts), quiet=True))

    def _add(self, note: Note) -> None:
        self._notes[note.id] = note

    def _is_new(self, note_id: str) -> bool:
        return note_id not in self.transcript.note_ids

    def _calls_made(self) -> list[ContentBlock]:
        calls = (call for each in self.transcript.messages for call in calls_in(each["content"]))
        return [call for call in calls if isinstance(call["input"], dict)]

    def _paths_of(self, call: ContentBlock) -> list[str]:
        line = everything_run(str(call["input"].get("command", "")))
        read, written = named_files(call["name"], call["input"], line)
        root = self.calls.agent.assignment.files.root
        paths = (relative_path(name, root) for name in (*read, *written) if name.isprintable())
        return [path for path in paths if not path.startswith("..")]
