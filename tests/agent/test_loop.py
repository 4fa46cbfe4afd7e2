import asyncio
import threading

import pytest

from gitteam.agent.base import Note, Tool, ToolResult
from gitteam.agent.tools.repeats import REPEATS_BEFORE_STOPPING
from gitteam.agent.transcript import read_steps
from gitteam.demo.script import call, say
from gitteam.events import AgentSaid, ModelCalled, ToolFinished, ToolStarted
from gitteam.secrets import Secrets
from gitteam.workspace.base import WorkspaceLost
from tests.support.agent_bench import FINISH, FakeInbox, Words, role, until
from tests.support.script import CustomReply, anyone, http_error, stopping

MUST_FINISH = {"tools": [FINISH], "must_call": "Finish"}
READ = call("Read", file_path="README.md")
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"q": "x"}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}


def recorder(ran, name="Act", **options):
    async def run(words):
        ran.append(words.text)
        return ToolResult("Done.")

    return Tool(name, "Acts.", Words, run, **options)


async def test_a_plain_reply_ends_the_turn_and_every_step_is_reported(bench, model):
    model.on(anyone(), say("Looking.") + READ, say("It is a sample."))
    outcome = await bench.run(task_id="t1")
    assert (outcome.ending, outcome.text, outcome.tool_uses) == ("reply", "It is a sample.", 1)
    assert model.requests[1].last_message == "1\t# Sample"
    calls = bench.events(ModelCalled)
    assert outcome.cost_usd == bench.budget.spent_usd == sum(c.cost_usd for c in calls) > 0
    assert {(c.member, c.task_id, c.role) for c in calls} == {("worker-1", "t1", "worker")}
    assert [event.text for event in bench.events(AgentSaid)] == ["Looking.", "It is a sample."]
    assert [(e.tool, e.detail) for e in bench.events(ToolStarted)] == [("Read", "README.md")]
    assert [event.ok for event in bench.events(ToolFinished)] == [True]
    steps = read_steps(bench.paths.transcripts, "talk")
    assert [step.kind for step in steps] == ["prompt", "said", "call", "result", "said"]


async def test_an_ending_tool_ends_the_turn_and_is_replayed_for_free(bench, model):
    model.on(anyone(), call("Finish", text="All done"))
    first = await bench.run(**MUST_FINISH)
    bench.restart()
    again = await bench.run()
    assert (first.ending, first.tool, first.arguments) == ("tool", "Finish", {"text": "All done"})
    assert again == first and again.replayed and not first.replayed
    assert len(model.requests) == 1


async def test_work_is_submitted_only_after_the_other_calls_of_its_reply(bench, model):
    ran = []
    model.on(anyone(), call("Finish") + call("Act", text="mail"))
    outcome = await bench.run(tools=[FINISH, recorder(ran)], must_call="Finish")
    assert (outcome.ending, ran) == ("tool", ["mail"])


async def test_no_call_runs_after_the_turn_has_ended(bench, model):
    ran = []
    model.on(anyone(), call("Finish") + call("Act"), say("Yes."))
    await bench.run("One.", tools=[FINISH, recorder(ran)])
    await bench.run("One.", "Two.", tools=[FINISH, recorder(ran)])
    assert ran == []
    assert "Not run" in model.requests[1].last_message


@pytest.mark.parametrize("prose", ["SHIP", ""])
async def test_a_model_that_stops_is_reminded_twice_then_is_silent(bench, model, prose):
    model.on(anyone(), say(prose), repeat=True)
    outcome = await bench.run(**MUST_FINISH)
    assert (outcome.ending, len(model.requests)) == ("silent", 3)
    assert model.requests[-1].text.count("without calling Finish") == 2
    assert (await bench.run("Do the job.", "Try again.", **MUST_FINISH)).ending == "silent"
    assert len(model.requests) == 6


async def test_mail_enters_once_before_the_next_request(bench, model):
    inbox = FakeInbox()

    def mail_then_read(_):
        inbox.notes.append(Note("m1", "Use tabs."))
        return READ

    model.on(anyone(), mail_then_read, say("Done."))
    await bench.run(inbox=inbox)
    assert model.requests[1].last_message.endswith("Use tabs.")
    inbox.read.clear()  # As after a kill between saving and marking.
    assert (await bench.run(inbox=inbox)).replayed
    assert inbox.read == {"m1"}


async def test_mail_that_arrives_during_the_final_reply_is_answered(bench, model):
    inbox = FakeInbox()
    model.on(anyone(), lambda _: inbox.notes.append(Note("m1", "Wait!")) or say("A"), say("B"))
    assert (await bench.run(inbox=inbox)).text == "B"
    assert model.requests[1].last_message == "Wait!"


async def test_mail_sent_during_a_pause_is_in_the_request_that_follows(bench, model):
    inbox = FakeInbox()

    async def paused():
        inbox.notes.append(Note("m1", "Use tabs."))

    model.on(anyone(), say("Done."))
    await bench.run(inbox=inbox, before_request=paused)
    assert "Use tabs." in model.requests[0].text


async def test_the_cap_on_turns_ends_a_run_and_a_new_prompt_goes_on(bench, model):
    model.on(anyone(), *(call("Glob", pattern=f"{n}") for n in range(3)), say("Done."))
    capped = await bench.run(role=role(max_turns=3))
    assert capped.ending == "turns" and "maxTurns" in capped.text
    assert (await bench.run(role=role(max_turns=3))).replayed
    assert (await bench.run("Do the job.", "Go on.", role=role(max_turns=3))).text == "Done."


async def test_a_repeating_call_is_warned_of_and_then_stopped(bench, model):
    model.on(anyone(), READ, repeat=True)
    outcome = await bench.run()
    assert outcome.ending == "stuck" and "README.md" in outcome.text
    assert len(model.requests) == REPEATS_BEFORE_STOPPING
    assert model.requests[-1].text.count("Try something else") == 1


@pytest.mark.parametrize(
    "stop_reason", ["max_tokens", "schema_enforcement_failed", "end_turn", "stop_sequence"]
)
async def test_tools_run_only_when_the_reply_stopped_for_them(bench, model, stop_reason):
    ran = []
    model.on(anyone(), stopping(call("Act", text="half"), stop_reason), call("Finish"))
    outcome = await bench.run(tools=[FINISH, recorder(ran)], must_call="Finish")
    assert (outcome.ending, ran) == ("tool", [])
    assert ("output limit" in model.requests[1].text) == (stop_reason == "max_tokens")


async def test_a_refusal_ends_the_turn_and_its_reply_is_dropped(bench, model):
    model.on(anyone(), stopping(say("Half an answ"), "refusal"), say("Fine."))
    assert (await bench.run()).ending == "refusal"
    assert (await bench.run("Do the job.", "Reworded.")).text == "Fine."
    assert "Half" not in model.requests[1].text


async def test_a_paused_server_tool_goes_on_before_any_mail_enters(bench, model):
    inbox = FakeInbox()

    def pause(_):
        inbox.notes.append(Note("m1", "Hello."))
        return CustomReply((SEARCH,), stop_reason="pause_turn")

    model.on(anyone(), pause, CustomReply((FOUND,), thinks=False) + say("Found."), say("Hi."))
    assert (await bench.run(inbox=inbox)).text == "Hi."
    assert model.requests[1].turns[-1].blocks[-1] == SEARCH
    assert model.requests[2].last_message == "Hello."


async def test_calls_that_change_nothing_run_together_and_others_in_order(bench):
    ran, both = [], asyncio.Barrier(2)

    async def meet(_):
        await asyncio.wait_for(both.wait(), 30)
        ran.append("met")
        return ToolResult("Met.")

    tools = [Tool("Meet", "Meets.", Words, meet, concurrent=True), recorder(ran)]
    calls = call("Act", text="a") + call("Meet") + call("Meet") + call("Act", text="b")
    await bench.results(calls, tools=tools)
    assert ran == ["a", "met", "met", "b"]


async def test_a_bad_call_gets_an_error_that_the_model_can_use(bench):
    async def broken(_):
        raise KeyError("oops")

    tools = [Tool("Broken", "Breaks.", Words, broken)]
    assert "Yours: Read, Grep" in await bench.refusal(call("Fly"))
    assert "file_path: Field required" in await bench.refusal(call("Read", path="x"))
    assert "KeyError" in await bench.refusal(call("Broken"), tools=tools)


async def test_a_lost_workspace_is_raised_and_not_shown_to_the_model(bench, model):
    async def lost(_):
        raise WorkspaceLost("The node is gone.")

    model.on(anyone(), call("Act"))
    with pytest.raises(WorkspaceLost):
        await bench.run(tools=[Tool("Act", "Acts.", Words, lost)])


async def test_known_secrets_reach_neither_the_model_nor_the_transcript(bench, project):
    project.commit({"leak.txt": "key = hunter2hunter2\n"})
    bench.restart(secrets=Secrets((("hunter2hunter2", "$KEY"),)))
    assert "key = [redacted:" in await bench.result(call("Read", file_path="leak.txt"))
    assert not any("hunter2" in path.read_text() for path in bench.paths.transcripts.iterdir())


async def test_text_that_is_blank_or_not_unicode_still_makes_a_valid_request(bench, model):
    model.on(anyone(), say("  "), say("Done."))
    await bench.run("caf\udce9", " ")
    assert (await bench.run("caf\udce9", " ", "More.")).text == "Done."
    assert model.requests[0].first_message == "caf?\n(empty)"


async def test_prompt_and_tools_stay_frozen_when_the_role_changes(bench, model):
    ran = []
    model.on(anyone(), say("One."), call("Act"), say("Two."))
    await bench.run("A.", tools=[recorder(ran)])
    await bench.run("A.", "B.", briefing="New rules.")
    first, *_, last = model.requests
    assert (last.system, last.tools) == (first.system, first.tools)
    assert "no tool `Act`" in last.last_message and not ran


async def test_a_wrong_model_name_can_be_corrected_for_a_conversation(bench, model):
    model.on(anyone(), http_error(404, "not_found_error", "model: sonet"), say("Done."))
    bench.restart(model="sonet")
    assert "Check `model`" in (await bench.run()).text
    bench.restart(model="sonnet")
    assert (await bench.run()).text == "Done."
    assert model.requests[1].body["model"] == "claude-sonnet-5-6"


async def test_teammates_share_one_prefix(bench, model):
    model.on(anyone(), say("Done."), repeat=True)
    for name in ("a", "b"):
        await bench.run(f"Task {name}", member=name, task_id=name, conversation=name)
    first, second = (request.body for request in model.requests)
    assert (first["system"], first["tools"]) == (second["system"], second["tools"])
    assert "cache_control" in first["system"][-1]


async def test_cancelling_a_request_leaves_a_conversation_that_resumes(bench, model):
    model.on(anyone(), READ, say("Never seen.").once(threading.Event()), say("Done."))
    running = asyncio.create_task(bench.run())
    await until(lambda: len(model.requests) == 2)
    running.cancel()
    await asyncio.wait([running])
    assert (await bench.run()).text == "Done."
    assert model.requests[2].body == model.requests[1].body
