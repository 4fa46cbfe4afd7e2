import asyncio
import errno
import json

import pytest

from gitteam.agent import transcript
from gitteam.agent.base import Note, Tool, ToolResult
from gitteam.demo.script import call, say
from gitteam.errors import GitteamError
from tests.support.agent_bench import FINISH, FakeInbox, Words, results_in
from tests.support.script import anyone, http_error, stopping, using

READ = call("Read", file_path="README.md")
TOO_LONG = http_error(400, "invalid_request_error", "prompt is too long: 1000001 tokens > 1000000")


@pytest.mark.parametrize(
    ("repeatable", "prompts", "runs_again"),
    [(True, ["A."], True), (False, ["A."], False), (True, ["A.", "Stop that."], False)],
)
async def test_a_call_that_was_cut_off(bench, model, repeatable, prompts, runs_again):
    started, runs = asyncio.Event(), []

    async def hang_once(_):
        runs.append(1)
        if len(runs) == 1:
            started.set()
            await asyncio.Future()
        return ToolResult("Ran again.")

    tools = [Tool("Slow", "Slow.", Words, hang_once, repeatable=repeatable)]
    model.on(anyone(), READ + call("Slow"), say("Done."))
    running = asyncio.create_task(bench.run("A.", tools=tools))
    await started.wait()
    running.cancel()
    await asyncio.wait([running])
    bench.restart()
    assert (await bench.run(*prompts, tools=tools)).text == "Done."
    read, slow = results_in(model.requests[1])
    assert "Sample" in read["content"]
    assert ("Ran again" if runs_again else "interrupted") in slow["content"]


async def test_work_is_not_submitted_after_a_call_that_was_cut_off(bench, model):
    started = asyncio.Event()

    async def hang(_):
        started.set()
        await asyncio.Future()

    fields = {"tools": [Tool("Slow", "Slow.", Words, hang), FINISH], "must_call": "Finish"}
    model.on(anyone(), call("Slow") + call("Finish", text="blind"), call("Finish", text="checked"))
    running = asyncio.create_task(bench.run(**fields))
    await started.wait()
    running.cancel()
    await asyncio.wait([running])
    assert (await bench.run(**fields)).arguments == {"text": "checked"}


async def test_a_kill_at_any_point_of_the_transcript_repeats_no_saved_call(bench, model):
    script = [READ + call("Glob", pattern="*"), say("Hm."), READ, call("Finish", text="x")]
    model.on(anyone(), *script, by_turn=True)
    fields = {"tools": [FINISH], "must_call": "Finish"}
    whole = await bench.run(**fields, inbox=FakeInbox([Note("m", "Use tabs.")]))
    path = bench.paths.transcripts / "talk.jsonl"
    lines = path.read_text().splitlines(keepends=True)
    for kept, line in enumerate(lines):
        for fragment in (line[: len(line) // 2], line[:-1]):
            path.write_text("".join(lines[:kept]) + fragment)
            model.requests.clear()
            outcome = await bench.run(**fields, inbox=FakeInbox([Note("m", "Use tabs.")]))
            saved = sum(json.loads(line)["type"] == "reply" for line in lines[:kept])
            assert (outcome.ending, outcome.arguments) == (whole.ending, whole.arguments)
            assert len(model.requests) == len(script) - saved
            assert all(request.text.count("Use tabs.") == 1 for request in model.requests)
            assert (await bench.run(**fields)).replayed


@pytest.mark.parametrize("records_that_fit", range(7))
async def test_a_full_disk_is_an_error_that_loses_nothing(
    bench, model, monkeypatch, records_that_fit
):
    free_records, append = iter(range(records_that_fit)), transcript.append_record

    def append_until_full(path, record):
        if next(free_records, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        append(path, record)

    inbox = FakeInbox([Note("m", "Use tabs.")])
    model.on(anyone(), READ, say("Done."), by_turn=True)
    with monkeypatch.context() as full:
        full.setattr(transcript, "append_record", append_until_full)
        outcome = await bench.run(inbox=inbox)
    assert outcome.ending == "error" and "No space left" in outcome.text
    assert (await bench.run(inbox=inbox)).text == "Done."
    assert model.requests[-1].text.count("Use tabs.") == 1


@pytest.mark.parametrize(
    "overflow", [TOO_LONG, stopping(say("Cut"), "model_context_window_exceeded")]
)
async def test_a_full_context_goes_on_from_a_recap(bench, model, overflow):
    model.on(anyone(), say("I chose CSV.") + READ, overflow, say("Done."))
    assert (await bench.run("Add export.", "Use tabs.")).text == "Done."
    renewed = model.requests[-1]
    assert renewed.turn == 0
    assert renewed.text.startswith("Add export.") and renewed.text.count("Use tabs.") == 1
    assert "Sample" in renewed.text


async def test_a_nearly_full_context_is_summarised_by_the_model(bench, model, project):
    project.commit({"big.txt": ("x" * 99 + "\n") * 2000})
    bench.restart(model="deepseek-chat")  # A small window.
    big_read = call("Read", file_path="big.txt")
    model.on(
        anyone(), big_read, using(READ, input_tokens=60_000), say("Half is done."), say("End.")
    )
    assert (await bench.run("Add export.")).text == "End."
    *_, asked, renewed = model.requests
    assert "Write the notes" in asked.last_message
    assert renewed.turn == 0 and "Half is done." in renewed.text and len(renewed.text) < 5000


async def test_a_prompt_that_can_never_fit_is_an_error(bench, model):
    model.on(anyone(), TOO_LONG)
    outcome = await bench.run()
    assert outcome.ending == "error" and "too long" in outcome.text


async def test_a_transcript_from_a_newer_gitteam_is_refused(bench):
    bench.paths.transcripts.mkdir(parents=True)
    (bench.paths.transcripts / "talk.jsonl").write_text('{"version": 2}\n')
    with pytest.raises(GitteamError, match="Upgrade"):
        await bench.run()


async def test_a_reply_is_stored_before_its_cost_is(bench, model, monkeypatch):
    stored, record = [], bench.budget.record

    def look_then_record(call):
        stored.extend(path.read_text() for path in bench.paths.transcripts.glob("*.jsonl"))
        record(call)

    monkeypatch.setattr(bench.budget, "record", look_then_record)
    model.on(anyone(), say("Worth keeping."))

    await bench.run("Speak.")

    assert "Worth keeping." in stored[0]
