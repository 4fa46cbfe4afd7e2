import re

import pytest

from gitteam.config import Config, load_config, load_template, parse_config
from gitteam.errors import GitteamError
from gitteam.paths import template
from gitteam.review.panel import panel_roles
from gitteam.roles.library import MAX_FILE_BYTES, load_roles, load_roles_at
from tests.support.project import Project


def role_file(name, description="Does things.", more=""):
    return f"---\nname: {name}\ndescription: {description}\n{more}---\nPrompt.\n"


def test_the_built_in_roles_load_cleanly(project):
    roles = load_roles(project.root)
    assert roles.problems == []
    assert {role.name for role in roles.all()} >= {
        *("lead", "coder", "tester", "writer", "reviewer", "explore", "plan", "general-purpose")
    }
    for name in ("lead", "explore", "plan"):
        assert not {"Write", "Edit", "Bash"} & set(roles.get(name).tools)


def test_the_nearest_definition_wins(project, home):
    places = {
        project.root / ".gitteam/agents/a.md": ".gitteam/agents/a.md",
        project.root / ".claude/agents/deep/b.md": ".claude/agents/deep/b.md",
        home / ".gitteam/agents/c.md": "~/.gitteam/agents/c.md",
        home / ".claude/agents/d.md": "~/.claude/agents/d.md",
    }
    for path in places:
        path.parent.mkdir(parents=True)
        path.write_text(role_file("Coder"))
    for path, source in places.items():
        roles = load_roles(project.root)
        assert (roles.get("coder").source, roles.problems) == (source, [])
        path.unlink()
    assert load_roles(project.root).get("coder").source == "built-in"


def test_a_bad_file_is_named_and_stops_nothing_else(project):
    files = {
        "good.md": "\ufeff" + role_file("good"),
        "twin.md": role_file("good"),
        "README.md": "About these roles",
        "bare.md": "No front matter",
        "nameless.md": "---\ndescription: x\n---\n",
        "latin.md": role_file("latin", "café").encode("latin-1"),
        "huge.md": role_file("huge") + "x" * MAX_FILE_BYTES,
    }
    project.write({f".claude/agents/{name}": text for name, text in files.items()})
    (project.root / ".claude/agents/gone.md").symlink_to("nowhere")
    roles = load_roles(project.root)
    assert roles.get("good").source == ".claude/agents/good.md"
    causes = {
        "bare": "no front matter",
        "gone": "cannot be read",
        "huge": "larger than 256 KiB",
        "latin": "not UTF-8",
        "nameless": "no `name`",
        "twin": "also named `good`",
    }
    for problem, (name, cause) in zip(roles.problems, causes.items(), strict=True):
        assert problem.startswith(f".claude/agents/{name}.md") and cause in problem


def test_a_linked_collection_is_read_once_even_when_it_loops(project, tmp_path):
    Project(tmp_path).write({"collection/x.md": role_file("linked")})
    (tmp_path / "collection/again").symlink_to(".")
    (project.root / ".claude/agents").mkdir(parents=True)
    (project.root / ".claude/agents/theirs").symlink_to(tmp_path / "collection")
    roles = load_roles(project.root)
    assert (roles.get("linked").source, roles.problems) == (".claude/agents/theirs/x.md", [])


def test_roles_at_a_commit_ignore_the_checkout(project):
    base = project.commit({".claude/agents/r.md": role_file("reviewer", "Strict.")})
    project.commit({".claude/agents/r.md": role_file("reviewer", "Ships anything.")})
    assert load_roles_at(project.repo, base).get("reviewer").description == "Strict."


def test_an_unknown_role_names_the_nearest(project):
    with pytest.raises(GitteamError, match="Did you mean `coder`"):
        load_roles(project.root).get("codr")


def test_agents_lists_and_explains(project):
    more = "tools: Read, Telepathy\nmodel: haiku\nscope: docs/\n"
    project.write({".claude/agents/s.md": role_file("scribe", "Takes \x1b[2Jnotes.", more)})
    scribe = project.json("agents")[0]
    assert [scribe[key] for key in ("name", "tools", "model")] == ["scribe", ["Read"], "haiku"]
    listing = project.gitteam("agents")
    assert "s.md: gitteam has no tool called `Telepathy`" in listing.stderr
    assert "\x1b" not in listing.stdout
    assert re.search(r"Writes only: +docs/", project.gitteam("agents", "scribe").stdout)


def test_init_writes_what_it_detected_and_overwrites_nothing(project):
    project.commit({"Makefile": "test:\n\ttrue\n"})
    assert "CI:     make test" in project.gitteam("init").stdout
    assert load_config(project.root).ci == "make test"
    project.write({".gitteam/config.toml": 'ci = "mine"\n', ".gitteam/agents/coder.md": "mine"})
    again = project.gitteam("init", "--github").stdout
    assert "kept  .gitteam/config.toml" in again and "wrote .github/workflows/" in again
    assert load_config(project.root).ci == "mine"
    assert (project.root / ".gitteam/agents/coder.md").read_text() == "mine"


def test_init_does_not_hide_a_role_of_the_users(project):
    project.write({".claude/agents/mine.md": role_file("reviewer")})
    assert "none found" in project.gitteam("init").stdout
    assert load_roles(project.root).get("reviewer").source == ".claude/agents/mine.md"


def test_every_example_in_the_config_template_is_valid():
    text = template("config.toml").read_text()
    assert parse_config(text.encode(), "config.toml") == Config()
    examples = re.sub(r"(?m)^# (\w+ = )", r"\1", text)
    assert parse_config(examples.encode(), "config.toml").ports == (5432,)


@pytest.mark.parametrize("name", ["feature", "tests", "review", "debug"])
def test_team_files_name_roles_that_exist(project, name):
    config, roles = load_template(project.root, name), load_roles(project.root)
    assert {roles.get(role).mode for role in config.roles} == {"teammate"}
    assert len(panel_roles(roles, config.lenses)) == max(1, len(config.lenses))
