"""Holds the product, in every test that runs it in this process, to two rules about the board."""

import asyncio
import inspect
import sys
from functools import wraps

import pytest

from gitteam.board.board import Board

TASK_WRITES = ("add", "apply", "apply_all", "approve", "repair")
OTHER_CALLS = ("__init__", "tasks", "get", "source", "notes", "write_note", "sync")


def _module(frame):
    return frame.f_globals.get("__name__", "")


def _blocks_the_event_loop(frame):
    """Whether the product calls from its own coroutine or callback. A test may block its loop."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    while _module(frame).startswith("gitteam."):
        if frame.f_code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
            return True
        frame = frame.f_back
    return _module(frame).startswith(("asyncio.", "textual."))


@pytest.fixture(autouse=True)
def board_guard(monkeypatch):
    broken = []

    def guarded(name, method):
        @wraps(method)
        def call(*args, **kwargs):
            frame = sys._getframe(1)
            module = _module(frame)
            outside = module.startswith("gitteam.") and not module.startswith(
                "gitteam.team.lifecycle."
            )
            if name in TASK_WRITES and outside:
                broken.append(f"{module} changes a task with Board.{name}")
            if _blocks_the_event_loop(frame):
                broken.append(f"{module} waits for Board.{name} on the event loop")
            return method(*args, **kwargs)

        return call

    for name in (*TASK_WRITES, *OTHER_CALLS):
        monkeypatch.setattr(Board, name, guarded(name, getattr(Board, name)))
    monkeypatch.setattr(Board, "problems", property(guarded("problems", Board.problems.fget)))
    yield
    assert not broken, "\n".join(dict.fromkeys(broken))
