"""Programs written against the released docs/api.md keep working."""

import dataclasses
import inspect
import operator
import re
import tomllib
from pathlib import Path

import pytest

from gitteam import api, events
from gitteam.demo.script import call, holder_of
from tests.support.api_examples import examples_in, run_example
from tests.support.team import add_easy_task, add_task, coder_of, make_team

MANUAL = Path(__file__).with_name("manual_0_1")
EVENTS = tomllib.loads((MANUAL / "events.toml").read_text())
EXAMPLES = examples_in(MANUAL / "api_examples.md")
PRINTS = [r"csv \w{40}\n\w+ \w{40}\n", r"\w+ landed as \w{40}\n", "SHIP Good.\n"]

EXPORTS = """Config Event Failed Finding GitteamError Held Landed Returned Review Role RunResult
    Task Team"""

# Each member of a Team with its parameters. `=` marks an optional one; those after * are keywords.
MEMBERS = {
    "__init__": "root= name= * template=",
    "add_task": "title body= * id=",
    "run": "goal= * approve= attended= stay= plan_only= fix_ci=",
    "stream": "goal= * approve= attended= stay= plan_only= fix_ci=",
    "review": "base= * revisions= staged= paths=",
    "submit": "branch=",
    "revert": "task_id",
    "start_task": "task_id name",
    "debate": "question agents= rounds= role=",
    "chat": "topic roles person rounds=",
    "diagnose": "* run_ci=",
    "board.tasks": "",
    "board.get": "task_id",
    "mailbox.messages": "name",
    "roles.all": "",
    "roles.get": "name",
    "roles.add": "role",
    "events.listening": "listener",
    "steering.say": "to text",
    "steering.decide_plan": "approve feedback=",
    "steering.decide": "task_id granted reply=",
    "steering.answer": "task_id text",
    "steering.pause": "",
    "steering.resume": "",
    "steering.stop": "",
    "steering.set_budget": "usd",
    "steering.add_teammate": "role=",
    "steering.interrupt": "member text=",
    "steering.assign": "task_id member_or_role",
    "steering.shutdown": "member force=",
}
AWAITED = {"run", "review", "submit", "revert", "debate", "chat", "diagnose"}

FIELDS = {
    "Task": """id title body acceptance type after role assignee scope strict_scope plan_first
        land_with parent children closes created created_by approved seals status owner claimed_by
        clone attempt rounds conversation feedback merge base submission summary reason decision
        landing""",
    "Role": """name description prompt mode tools disallowed_tools model effort permission_mode
        max_turns scope skills mcp_servers hooks memory background isolation color initial_prompt
        agent command sign_in""",
    "RunResult": "exit_code target completed remaining cost_usd reason lead_says",
    "Review": "verdict summary findings skipped cost_usd",
    "Finding": "severity file line quote problem fix",
    "Landed": "landing",
    "Returned": "cause text",
    "Held": "cause text",
    "Failed": "text",
}


def field_names(cls):
    return {field.name for field in dataclasses.fields(cls)}


def lacking(value, names):
    return [name for name in names.split() if not hasattr(value, name)]


def test_every_export_remains():
    assert set(EXPORTS.split()) <= set(api.__all__)
    assert lacking(api, EXPORTS) == []


@pytest.mark.parametrize("member", MEMBERS)
def test_a_member_of_team_takes_its_parameters(project, member):
    function = operator.attrgetter(member)(api.Team(project.root))
    signature = inspect.signature(function)
    positional = MEMBERS[member].partition("*")[0].replace("=", "").split()
    words = MEMBERS[member].replace("*", "").split()
    names = [word.rstrip("=") for word in words]

    assert list(signature.bind(*positional).arguments) == positional
    signature.bind(**dict.fromkeys(names))
    signature.bind(**dict.fromkeys(word for word in words if not word.endswith("=")))
    # `stream` hands its keywords on to `run`. Elsewhere, ** must not hide a name that has gone.
    assert member == "stream" or set(names) <= set(signature.parameters)
    assert inspect.iscoroutinefunction(function) == (member in AWAITED)


@pytest.mark.parametrize("name", FIELDS)
def test_an_exported_class_keeps_its_fields(name):
    assert set(FIELDS[name].split()) <= field_names(getattr(api, name))


@pytest.mark.parametrize("name", EVENTS)
def test_an_event_keeps_its_name_and_fields(name):
    cls = getattr(events, name)

    # The log stores the class's own name, so an alias would not do.
    assert (cls.__name__, issubclass(cls, api.Event)) == (name, True)
    assert {*EVENTS["Event"], *EVENTS[name]} <= field_names(cls)


def test_bad_input_raises_an_error_with_a_problem_and_a_fix(project):
    with pytest.raises(api.GitteamError) as raised:
        api.Team(project.root, teamates=2)

    assert "teamates" in raised.value.problem
    assert "teammates" in raised.value.fix


async def test_what_a_run_gives_back_keeps_its_attributes(project, model):
    team = make_team(project)
    add_easy_task(team, model, "a")
    add_task(team, "b")
    model.on(coder_of("b"), call("AskHuman", question="Which?"))
    team.steering.say("user", "Hello.")

    result = await team.run()

    landing = "commit tree parent target submission ci_command ci_outcome verdict"
    assert lacking(result.completed[0].landing, landing) == []
    assert lacking(result.remaining[0], "task why way_on") == []
    assert lacking(team.board.tasks()["b"].decision, "kind text subject granted reply") == []
    message = """id time sender recipient kind text task_id task_type dependencies
        acceptance_criteria payload status trace_id"""
    assert lacking(team.mailbox.messages("user")[0], message) == []
    assert lacking((await team.diagnose(run_ci=False))[0], "name ok text fix") == []


async def test_a_debate_keeps_its_attributes(project, model):
    model.on(holder_of("Hypotheses"), call("Hypotheses", hypotheses=["One.", "Two."]))
    position = call("Position", standing="undecided", evidence="None yet.")
    model.on(holder_of("Position"), position, repeat=True)
    model.on(holder_of("Ruling"), call("Ruling", conclusion="Unclear.", judgements=[]))

    debate = await make_team(project).debate("Why?", agents=2, rounds=1)

    assert debate.conclusion == "Unclear."
    assert [hypothesis.text for hypothesis in debate.hypotheses] == ["One.", "Two."]
    assert debate.cost_usd > 0


@pytest.mark.parametrize(("code", "printed"), list(zip(EXAMPLES, PRINTS, strict=True)), ids="123")
def test_the_released_examples_run(project, model, code, printed):
    assert re.fullmatch(printed, run_example(code, project, model))
