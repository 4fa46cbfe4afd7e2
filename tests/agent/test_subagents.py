import asyncio
import json
import re
import threading

from gitteam.agent.base import Note
from gitteam.demo.script import call, say
from gitteam.events import AgentSaid, ModelCalled
from tests.support.agent_bench import FINISH, FakeInbox, results_in, role, until
from tests.support.script import anyone, http_error

WRITE = call("Write", file_path="new.txt", content="new\n")


def agent(prompt, kind="general-purpose", **more):
    return call("Agent", prompt=prompt, subagent_type=kind, **more)


def id_in(text):
    return re.search(r"id: ([\w.-]+),", text)[1]


def requests_of(model, text):
    return [request for request in model.requests if text in request.first_message]


def define(bench, name, **fields):
    lines = "".join(f"{key}: {value}\n" for key, value in fields.items())
    text = f"---\nname: {name}\ndescription: Helps out.\n{lines}---\nYou help."
    bench.project.write({f".claude/agents/{name}.md": text})
    bench.restart()


async def test_only_the_final_message_returns_with_its_figures(bench, model):
    model.on(anyone("Find it."), say("Hm.") + call("Glob", pattern="*"), say("In the README."))
    result = await bench.result(agent("Find it.", "Explore"), task_id="t1")
    assert re.fullmatch(
        r"In the README\.\n\n\[id: explore\.\w{8}, [\d,]+ tokens, 1 tool use, [\d.]+ s\]", result
    )
    first = requests_of(model, "Find it.")[0]
    assert (first.text, first.body["model"]) == ("Find it.", "claude-haiku-5-5")
    calls = {(event.role, event.task_id) for event in bench.events(ModelCalled)}
    assert calls == {("worker", "t1"), ("explore", "t1")}
    speakers = {event.text: event.subagent for event in bench.events(AgentSaid)}
    assert {text for text, name in speakers.items() if name} == {"Hm.", "In the README."}


async def test_several_run_at_once(bench, model):
    model.on(anyone("Look"), say("Seen.").once(lambda: len(model.requests) == 3), repeat=True)
    blocks = await bench.results(agent("Look left.") + agent("Look right."))
    assert len({id_in(block["content"]) for block in blocks}) == 2


async def test_a_subagent_is_resumed_by_id_and_only_by_its_caller(bench, model):
    ids = []

    def resume(request):
        ids.append(id_in(request.last_message))
        return call("Agent", prompt="And then?", resume=ids[0])

    model.on(anyone("Do the job."), agent("Tell me.", "plan"), resume, say("Done."))
    model.on(anyone("Tell me."), say("First."), say("Second."))
    await bench.run()
    assert requests_of(model, "Tell me.")[1].text == "Tell me.\nFirst.\nAnd then?"
    assert model.requests[-1].last_message.startswith("Second.")
    for wrong in (ids[0], "../talk"):
        assert "no subagent" in await bench.refusal(call("Agent", prompt="Hi.", resume=wrong))


async def test_a_fork_starts_from_its_callers_context_and_cache(bench, model):
    model.on(lambda request: request.last_message.endswith("Try B."), say("B works."))
    model.on(anyone(), say("I know X.") + agent("Try B.", fork=True), say("Done."))
    await bench.run(briefing="The rules.")
    caller, fork, after = model.requests
    assert (fork.system, fork.tools) == (caller.system, caller.tools)
    assert "I know X." in fork.text and after.last_message.startswith("B works.")


async def test_a_subagent_gains_nothing_that_its_caller_lacks(bench, model):
    workspace = await bench.open_workspace()
    calls = WRITE + call("Bash", command="touch x") + agent("Go deeper.") + call("Finish")
    model.on(anyone("Help."), calls, say("I could not."))
    caller = role(tools=("Read", "Write", "Bash(ls:*)", "Agent"), scope=("docs/",))
    await bench.result(agent("Help."), role=caller, tools=[FINISH])
    first, second = requests_of(model, "Help.")
    assert first.tools == ["Read", "Write", "Bash"]
    assert all(block["is_error"] for block in results_in(second))
    assert await workspace.glob("*") == ["README.md"]


async def test_a_callers_plan_mode_hooks_and_list_of_types_hold_too(bench, model):
    await bench.open_workspace()
    define(bench, "planner", permissionMode="plan")
    model.on(anyone("Help."), WRITE, lambda request: say(request.last_message), by_turn=True)
    hooked = role(hooks={"PreToolUse": [{"matcher": "Write", "command": "echo No.; exit 2"}]})
    assert "Wait." in await bench.result(agent("Help."), write_refusal=lambda: "Wait.")
    assert "hook blocked" in await bench.result(agent("Help."), role=hooked)
    assert "plan mode" in await bench.result(agent("Help.", "planner"))
    picky = role(tools=("Agent(explore, planner)",))
    assert "You can: planner, explore." in await bench.refusal(agent("Help."), role=picky)


async def test_a_subagent_takes_its_callers_model_but_not_its_mail(bench, model):
    inbox = FakeInbox()
    model.on(anyone("Help."), lambda _: inbox.notes.append(Note("m", "Mail.")) or say("Helped."))
    await bench.result(agent("Help."), default_model="opus", inbox=inbox)
    [helper] = requests_of(model, "Help.")
    assert helper.body["model"] == "claude-opus-5-5"
    assert model.requests[-1].last_message.endswith("Mail.")


async def test_a_failure_comes_back_as_an_error_with_the_id(bench, model):
    model.on(anyone("Help."), http_error(400, "invalid_request_error"), say(""))
    assert "did not finish" in (result := await bench.refusal(agent("Help.")))
    assert id_in(result)
    assert "without an answer" in await bench.refusal(agent("Help."))
    assert "Did you mean `explore`" in await bench.refusal(agent("Help.", "explorer"))


async def test_a_background_subagent_reports_while_its_caller_idles(bench, model):
    define(bench, "runner", background="true")
    model.on(anyone("Slow job."), say("Slow result.").once(lambda: len(model.requests) == 3))
    model.on(anyone("Do the job."), agent("Slow job.", "runner"), say("Waiting."), call("Finish"))
    assert (await bench.run(tools=[FINISH], must_call="Finish")).ending == "tool"
    _, started, noticed = requests_of(model, "Do the job.")
    assert "background" in started.last_message
    assert "Slow result." in noticed.last_message and "without calling" not in noticed.text


async def test_submitting_stops_background_subagents(bench, model):
    model.on(anyone("Slow job."), say("Never.").once(threading.Event()))
    finish = call("Finish").once(lambda: len(model.requests) == 3)
    model.on(anyone("Do the job."), agent("Slow job.", run_in_background=True), finish)
    before = asyncio.all_tasks()
    assert (await bench.run(tools=[FINISH])).ending == "tool"
    assert not [task for task in asyncio.all_tasks() - before if "Subagents" in repr(task)]


async def test_subagents_survive_a_crash_without_paying_twice(bench, model):
    crashed = threading.Event()
    for prompt in ("Front.", "Back."):
        script = call("Glob", pattern="*"), say(f"{prompt} ok").once(crashed)
        model.on(anyone(prompt), *script, by_turn=True)
    both = agent("Front.") + agent("Back.", run_in_background=True)
    model.on(anyone("Do the job."), both, say("Waiting."), say("Done."))
    running = asyncio.create_task(bench.run())
    await until(lambda: len(model.requests) == 5)
    running.cancel()
    await asyncio.wait([running])
    crashed.set()
    bench.restart()
    assert (await bench.run()).text == "Done."
    assert "Front. ok" in model.requests[-1].text and "Back. ok" in model.requests[-1].text
    assert [request.turn for request in requests_of(model, "Front.")] == [0, 1, 1]


async def test_an_isolated_subagents_changes_wait_on_a_branch(bench, model, project):
    workspace = await bench.open_workspace()
    await workspace.write("mine.txt", b"unsaved")
    model.on(anyone("Look."), call("Read", file_path="mine.txt"), lambda r: say(r.last_message))
    assert "unsaved" in await bench.result(agent("Look.", isolation="worktree"))
    assert project.git("branch", "--list", "gitteam/subagent/*") == ""

    define(bench, "apart", isolation="worktree")
    model.on(anyone("Change."), WRITE, say("Changed."))
    result = await bench.result(agent("Change.", "apart"))
    assert await workspace.glob("new.txt") == []
    assert project.git("branch", "--list", "gitteam/subagent/*") in result
    await bench.result(call("Bash", command=re.search("To take them: (.*)", result)[1]))
    assert await workspace.read("new.txt") == b"new\n"


async def test_the_tools_of_a_coder_are_few_bytes(bench, model):
    await bench.open_workspace({".claude/skills/a/SKILL.md": "Short."})
    await bench.result(call("Skill", skill="a"))
    request = model.requests[0]
    assert (
        " ".join(request.tools) == "Read Grep Glob Write Edit Bash Skill Agent TaskOutput TaskStop"
    )
    assert len(json.dumps(request.body["tools"])) + len(request.system) < 4300


def test_ask_answers_from_the_shell_and_keeps_changes_off_the_checkout(project, model):
    model.on(anyone("Add it."), WRITE, say("Added."), say("Yes, new.txt."))
    answer = project.json("ask", "coder", "Add it.")
    assert (answer["text"], answer["tool_uses"]) == ("Added.", 1)
    assert project.git("show", f"{answer['branch']}:new.txt") == "new"
    assert project.git("status", "--porcelain") == ""
    assert "Agent" not in model.requests[0].tools
    again = project.gitteam("ask", "coder", "Sure?", "--resume", answer["id"])
    assert again.stdout == "Yes, new.txt.\n" and answer["branch"] in again.stderr
