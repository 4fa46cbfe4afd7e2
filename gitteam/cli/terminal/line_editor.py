"""Reads entries with prompt_toolkit, which keeps the panel and the entry below the output."""

import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import ANSI
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output.vt100 import Vt100_Output
from rich.console import Console
from rich.text import Text

from gitteam.cli.terminal.keyboard import discard_unread_input, has_unread_input
from gitteam.text import printable
from gitteam.ui.app.prompt import completed

_PAUSE_SECONDS = 3.0
"""After so long without a key, the person has stopped typing."""


class LineEditor:
    def __init__(self, completions: Callable[[str], list[str]]) -> None:
        self._console = Console(stderr=True)
        self._completions = completions
        self._label = ""
        self._last_key = 0.0
        self._suspend = False
        output = Vt100_Output.from_pty(sys.stderr, os.environ.get("TERM"))
        output.enable_cpr = False  # A terminal's late answer would go to the shell.
        self._session: PromptSession[str] = PromptSession(
            output=output,
            key_bindings=self._key_bindings(),
            prompt_continuation="",
            erase_when_done=True,
        )
        self._app, self._buffer = self._session.app, self._session.default_buffer
        self._buffer.on_text_changed += self._note_key

    @property
    def is_typing(self) -> bool:
        return self.has_draft and time.monotonic() - self._last_key < _PAUSE_SECONDS

    @property
    def has_draft(self) -> bool:
        return bool(self._buffer.text)

    async def read(self) -> str:
        try:
            entry = await self._session.prompt_async(
                handle_sigint=False, set_exception_handler=False
            )
        except OSError:  # The terminal was closed.
            raise EOFError from None
        finally:
            unfinished = self._buffer.text
            self._buffer.reset()
        if self._suspend:
            self._suspend = False
            self._keep_for_later(unfinished)
            os.killpg(0, signal.SIGTSTP)
        else:
            self.print(self._label + entry)
        return entry

    def set_prompt(self, label: str, hint: str, panel: str) -> None:
        self._label = label
        self._session.message = ANSI(panel + label)
        self._session.placeholder = [("italic fg:ansibrightblack", hint)]
        self._app.invalidate()

    def print(self, text: str, style: str = "") -> None:
        # A closed terminal must not stop the run.
        with suppress(OSError):
            if self._app.is_running:
                self._app.renderer.erase()
            self._console.print(Text(printable(text), style), soft_wrap=True)
        self._app.invalidate()

    def discard_typed(self) -> None:
        discard_unread_input()
        clear_typeahead(self._app.input)
        self._keep_for_later(self._buffer.text)
        self._buffer.reset()

    def _keep_for_later(self, unfinished: str) -> None:
        if unfinished.strip():
            self._buffer.history.append_string(unfinished)
            self.print("Your unfinished line was not sent. Press ↑ to get it back.", "dim")

    def _note_key(self, _buffer: object) -> None:
        self._last_key = time.monotonic()

    def _key_bindings(self) -> KeyBindings:
        keys = KeyBindings()

        @keys.add("enter")
        @keys.add("c-j")
        def end_line(event: KeyPressEvent) -> None:
            # Not every terminal marks a paste, but no person's next key is there already.
            if event.key_processor.input_queue or has_unread_input():
                self._buffer.insert_text("\n")
            else:
                self._note_key(self._buffer)
                self._buffer.validate_and_handle()

        @keys.add("escape", "enter")
        def add_line(event: KeyPressEvent) -> None:
            self._buffer.insert_text("\n")

        @keys.add("tab")
        def complete(event: KeyPressEvent) -> None:
            choices = self._completions(self._buffer.text)
            if choices:
                self._buffer.document = Document(completed(choices))
            else:
                self._buffer.insert_text("\t")

        @keys.add("c-c")
        def interrupt(event: KeyPressEvent) -> None:
            signal.raise_signal(signal.SIGINT)

        @keys.add("c-z")
        def suspend(event: KeyPressEvent) -> None:
            # The prompt ends first, since the run may come back as a background job.
            self._suspend = True
            self._app.exit(result="")

        return keys
