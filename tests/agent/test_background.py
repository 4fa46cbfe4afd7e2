import re
import threading

from gitteam.demo.script import call, say
from tests.support.agent_bench import results_in, role
from tests.support.script import anyone

START = call("Agent", prompt="Slow job.", run_in_background=True)


def about_it(tool, **arguments):
    def reply(request):
        return call(
            tool, task_id=re.search(r"background as (\S+)\. ", request.text)[1], **arguments
        )

    return reply


def answers(model):
    requests = [each for each in model.requests if "Do the job." in each.first_message]
    return [results_in(each)[0]["content"] for each in requests[2:]], requests[-1].text


async def test_a_background_subagent_is_read_while_it_works_and_reports_once(bench, model):
    asked = threading.Event()
    model.on(anyone("Slow job."), call("Glob", pattern="*.md"), say("Slow result.").once(asked))
    model.on(
        anyone("Do the job."),
        START,
        lambda r: about_it("TaskOutput", block=False)(r).once(lambda: len(model.requests) == 4),
        lambda r: (asked.set(), about_it("TaskOutput")(r))[1],
        call("TaskOutput", task_id="../nobody"),
        say("Done."),
    )
    assert (await bench.run()).text == "Done."
    (working, ended, unknown), whole = answers(model)
    assert "still working" in working and "[call] Glob" in working
    assert "no subagent" in unknown
    assert "has ended" in ended or "is not running" in ended
    assert "Slow result." in ended and whole.count("subagent reports") == 1


async def test_a_stopped_subagent_is_not_started_again(bench, model):
    model.on(anyone("Slow job."), say("Never.").once(threading.Event()))
    model.on(
        anyone("Do the job."),
        START,
        lambda r: about_it("TaskStop")(r).once(lambda: len(model.requests) == 3),
        say("Done."),
        say("Done again."),
    )
    assert (await bench.run()).text == "Done."
    assert "is stopped" in answers(model)[0][0]
    bench.restart()
    assert (await bench.run("Do the job.", "Go on.")).text == "Done again."
    assert len(model.requests) == 5


async def test_only_a_role_with_subagents_gets_the_tools(bench, model):
    cases = [
        (role(tools=("Glob", "Agent(explore)")), ["TaskOutput", "TaskStop"]),
        (role(disallowed_tools=("TaskStop",)), ["TaskOutput"]),
        (role(disallowed_tools=("Agent",)), []),
        (role(tools=("Glob", "TaskOutput")), []),
    ]
    for each, expected in cases:
        await bench.result(call("Glob", pattern="*"), role=each)
        assert [name for name in model.requests[-1].tools if name.startswith("Task")] == expected
