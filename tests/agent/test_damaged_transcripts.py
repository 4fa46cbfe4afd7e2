"""A conversation goes on from what can be read. The scripted model refuses what the API does."""

import asyncio
import errno
import json

import pytest

from gitteam.agent.base import Note, Outcome, Tool, ToolResult
from gitteam.agent.transcript import Transcript
from gitteam.demo.script import call, say
from gitteam.events import Notice
from tests.support.agent_bench import FINISH, Words, results_in
from tests.support.script import anyone

READ = call("Read", file_path="README.md")


def without_fields(line):
    return json.dumps({"version": 1, "type": json.loads(line)["type"]})


@pytest.mark.parametrize(
    "damage",
    [lambda line: line[: len(line) // 2], lambda line: "\0" * len(line), without_fields],
    ids=["torn", "NULs", "no fields"],
)
async def test_any_line_may_be_damaged(bench, model, damage):
    fields = {"tools": [FINISH], "must_call": "Finish"}
    model.on(anyone(), READ + call("Glob", pattern="*"), READ)
    model.on(anyone(), call("Finish", text="x"), repeat=True)
    await bench.run("The job.", **fields)
    path = bench.paths.transcripts / "talk.jsonl"
    lines = path.read_text().splitlines()

    for number, line in enumerate(lines):
        path.write_text("\n".join([*lines[:number], damage(line), *lines[number + 1 :], ""]))
        outcome = await bench.run("The job.", "More.", **fields)

        assert (outcome.ending, outcome.replayed) == ("tool", False)
        assert model.requests[-1].text.count("The job.") == 1
        assert "More." in model.requests[-1].text
        assert (await bench.run("The job.", "More.", **fields)).replayed
    warnings = [each for each in bench.events(Notice) if "talk.jsonl is damaged" in each.text]
    assert len(warnings) == len(lines)


async def test_a_missing_line_is_noticed(bench, model):
    model.on(anyone(), READ, say("Done."), say("Again."))
    await bench.run("The job.")
    path = bench.paths.transcripts / "talk.jsonl"
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(line for line in lines if json.loads(line)["type"] != "result"))

    assert (await bench.run("The job.", "More.")).text == "Again."


async def test_a_lone_surrogate_is_replaced_before_it_is_stored(bench, model):
    workspace = await bench.open_workspace()
    write = call("Write", file_path="a.txt", content="a\udc00b😀")
    model.on(anyone(), say("Odd \udc00.") + write, say("Done."))

    assert (await bench.run()).text == "Done."
    assert await workspace.read("a.txt") == "a\ufffdb😀".encode()
    assert "udc00" not in (bench.paths.transcripts / "talk.jsonl").read_text()


async def test_a_lone_surrogate_that_is_already_stored_is_replaced(bench, model):
    model.on(anyone(), say("MARK"), say("Again."))
    await bench.run("A.")
    path = bench.paths.transcripts / "talk.jsonl"
    path.write_text(path.read_text().replace("MARK", "\\udc00"))

    assert (await bench.run("A.", "B.")).text == "Again."


async def test_a_cut_off_call_runs_again_when_another_teammate_takes_over(bench, model):
    started = asyncio.Event()

    async def hang_once(_):
        if not started.is_set():
            started.set()
            await asyncio.Future()
        return ToolResult("Ran again.")

    tools = [Tool("Slow", "Slow.", Words, hang_once, repeatable=True)]
    model.on(anyone(), call("Slow"), say("Done."))
    running = asyncio.create_task(bench.run("A.", tools=tools))
    await started.wait()
    running.cancel()
    await asyncio.wait([running])

    prompts = [Note("p0", "A."), Note("name", "You are coder-2.", interrupts=False)]
    assert (await bench.run(prompts=prompts, tools=tools)).text == "Done."
    assert results_in(model.requests[1])[0]["content"] == "Ran again."
    assert "You are coder-2." in model.requests[1].last_message


def test_a_write_that_fails_half_way_leaves_no_damage(tmp_path, monkeypatch):
    def write_half(path, record):
        with path.open("a") as file:
            file.write('{"version": 1, "ty')
        raise OSError(errno.EIO, "Input/output error")

    transcript = Transcript.load(tmp_path, "a")
    transcript.end(Outcome(ending="reply"))
    with monkeypatch.context() as failing, pytest.raises(OSError):
        failing.setattr("gitteam.agent.transcript.append_record", write_half)
        transcript.add_note("Hello")
    transcript.end(Outcome(ending="error"))

    assert not Transcript.load(tmp_path, "a").damaged
