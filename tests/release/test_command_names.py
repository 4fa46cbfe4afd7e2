"""Scripts rely on the names in the released manual. Names may be added, and none taken away."""

import importlib.util
import re
import tomllib
from pathlib import Path

import pytest
import typer
import yaml

from gitteam.api import Team
from gitteam.cli.main import build_app

ROOT = Path(__file__).parents[2]
MANUAL = Path(__file__).with_name("manual_0_1")
COMMANDS = tomllib.loads((MANUAL / "commands.toml").read_text())
CONFIG = (MANUAL / "config.toml").read_text()

# These act, and exit, while the command line is parsed.
ACTING_FLAGS = {"-h", "--help", "--version", "--install-completion", "--show-completion"}
OTHER_VALUES = {
    "land": ["local", "pr"],
    "approve": ["protected"],
    "provider": ["anthropic", "vertex", "foundry"],
    "agent": ["builtin", "claude-code", "codex", "gemini", "opencode"],
    "sandbox": ["auto", "bubblewrap", "kernel", "none"],
    "ports": [{"db": 5432}],
    "setup": [""],
    "ci_retries": [0],
}


@pytest.fixture(scope="module")
def root_command():
    return typer.main.get_command(build_app())


def parser_of(root_command, path):
    """A function that parses the words after `path`, and runs nothing."""
    command, parent = root_command, None
    for name in path.split()[1:]:
        parent = command.context_class(command, parent=parent, **command.context_settings)
        command = command.get_command(parent, name)
        assert command, f"`{path}` is gone"
    return lambda *words: command.make_context(path, list(words), parent=parent)


def sample_arguments(path):
    """The fewest words that the command took, and the most."""
    fewest, most = [], []
    for number, name in enumerate(COMMANDS[path].get("arguments", [])):
        word = str(number + 1)
        if not name.startswith("["):
            fewest.append(word)
        most += [word, "9"] if "..." in name else [word]
    return fewest, most


def words_of(value):
    values = value if isinstance(value, list | tuple) else [value]
    return [str(getattr(each, "value", each)).removesuffix(".0") for each in values]


@pytest.mark.parametrize("path", COMMANDS)
def test_a_command_takes_its_arguments_and_flags(root_command, path):
    parse, released = parser_of(root_command, path), COMMANDS[path]
    fewest, most = sample_arguments(path)
    context = parse(*(fewest or most or ["--"]))
    parameters = context.command.get_params(context)
    by_spelling = {name: p for p in parameters for name in (*p.opts, *p.secondary_opts)}

    if most:
        parse(*fewest)
        given = parse(*most).params
        arguments = [p.name for p in parameters if p.param_type_name == "argument"]
        assert [word for name in arguments if given[name] for word in words_of(given[name])] == most

    for spellings in released["flags"]:
        assert set(spellings.split()) <= set(by_spelling)
        (parameter,) = {by_spelling[spelling] for spelling in spellings.split()}
        for spelling in set(spellings.split()) - ACTING_FLAGS:
            assert parse(*fewest, spelling).params[parameter.name] != context.params[parameter.name]

    for spellings, values in released.get("options", {}).items():
        assert set(spellings.split()) <= set(by_spelling)
        (parameter,) = {by_spelling[spelling] for spelling in spellings.split()}
        for spelling in spellings.split():
            for value in values:
                assert words_of(parse(*fewest, spelling, value).params[parameter.name]) == [value]

    if "--team" in released.get("options", {}):
        assert by_spelling["--team"].envvar == "GITTEAM_TEAM"


def plain(value):
    return list(value) if isinstance(value, tuple) else value


def test_every_config_key_loads_from_the_file_and_as_a_keyword(project):
    settings = tomllib.loads(CONFIG)
    from_keywords = Team(project.root, **settings).config
    project.write({".gitteam/config.toml": CONFIG})

    for config in (from_keywords, Team(project.root).config):
        assert {key: plain(getattr(config, key)) for key in settings} == settings


def test_every_documented_value_of_a_config_key_loads(project):
    for key, values in OTHER_VALUES.items():
        for value in values:
            assert getattr(Team(project.root, **{key: value}).config, key) == value


def test_the_built_in_roles_and_team_templates_exist(project):
    roles = {role["name"] for role in project.json("agents")}

    assert roles >= {
        *("lead", "coder", "tester", "writer", "debugger", "explore", "plan", "general-purpose"),
        *("reviewer", "refuter", "security-reviewer", "performance-reviewer"),
        *("tests-reviewer", "readability-reviewer"),
    }
    first_roles = {"feature": "coder", "tests": "tester", "review": "coder", "debug": "debugger"}
    for template, role in first_roles.items():
        assert Team(project.root, template=template).config.roles[0] == role


def test_the_action_keeps_its_inputs_and_outputs():
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    steps = yaml.safe_dump(action["runs"], width=1000)
    inputs = {
        *("anthropic-api-key", "github-token", "pass-on", "lenses", "model", "budget-usd", "python")
    }

    assert inputs <= set(action["inputs"])
    assert inputs <= set(re.findall(r"inputs\.([\w-]+)", steps))
    assert not any(spec.get("required") for spec in action["inputs"].values())
    assert {"verdict", "findings", "cost-usd", "json-file"} <= set(action["outputs"])
    modules = re.findall(r"-m (gitteam[\w.]*)", steps)
    assert modules
    assert all(map(importlib.util.find_spec, modules))


def test_the_pre_commit_hook_keeps_its_id():
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())

    assert "gitteam-review" in [hook["id"] for hook in hooks]
