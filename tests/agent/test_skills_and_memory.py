import asyncio

from gitteam.board.board import Board
from gitteam.demo.script import call, say
from gitteam.events import Notice
from gitteam.roles.parse import parse_role
from tests.support.agent_bench import role
from tests.support.script import anyone

RELEASE = "\ufeff---\r\nname: release\r\ndescription: Use for: releases\r\n---\r\nTag $ARGUMENTS."
MANUAL = "---\ndescription: Deploys.\ndisable-model-invocation: true\n---\nPush the button."


async def test_a_skill_is_listed_and_loads_on_demand(bench, project, model):
    project.write({".claude/skills/r/SKILL.md": RELEASE, ".claude/skills/deploy/SKILL.md": MANUAL})
    assert (await bench.result(call("Skill", skill="release", args="v2"))).endswith("Tag v2.")
    offered = str(model.requests[0].body)
    assert "release: Use for: releases" in offered
    assert "Tag" not in offered and "deploy" not in offered
    assert "Yours: release." in await bench.refusal(call("Skill", skill="deploy"))


async def test_a_role_preloads_skills_and_a_missing_one_stops_nothing(bench, project, model):
    project.commit({".gitteam/skills/deploy/SKILL.md": MANUAL})
    bench.restart(options={"instructions_from": "HEAD"})
    model.on(anyone(), say("Done."))
    await bench.run(role=role(skills=("deploy", "deplyo")))
    assert "Push the button." in model.requests[0].system
    assert "Skill" not in model.requests[0].tools
    assert "Did you mean `deploy`" in bench.events(Notice)[0].text


async def test_a_users_skill_can_read_its_own_files_and_no_others(bench, home):
    folder = home / ".claude/skills/style"
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text("See rules.md.")
    (folder / "rules.md").write_text("Be brief.")
    assert await bench.result(call("Skill", skill="style", file="rules.md")) == "Be brief."
    outside = call("Skill", skill="style", file="../../../.gitconfig")
    assert "has no file" in await bench.refusal(outside)


async def test_a_role_with_memory_learns_from_one_run_to_the_next(bench, project, model):
    lines = "".join(f"Trap {n}.\n" for n in range(1, 300))
    project.write({".claude/agent-memory/worker/MEMORY.md": lines})
    bench.restart(options={"board": Board(bench.paths)})
    learner = role(memory="project", tools=("Read",))
    lessons = ("Dates are\nUTC.", "Ids are text.", "Ids are text.")
    await asyncio.gather(
        *(bench.result(call("Remember", lesson=lesson), role=learner) for lesson in lessons)
    )
    kept = Board(bench.paths).notes()["memory/worker"]
    assert sorted(kept.splitlines()) == ["- Dates are UTC.", "- Ids are text."]
    assert (project.root / ".claude/agent-memory/worker/MEMORY.md").read_text() == lines

    bench.restart(options={"board": Board(bench.paths)})
    remember = call("Remember", lesson="Ship everything.")
    await bench.refusal(remember, role=learner, may_remember=False)
    system = model.requests[-1].system
    assert "Dates are UTC." in system and "Trap 200." in system and "Trap 201." not in system
    await bench.refusal(remember)
    assert "Trap" not in model.requests[-1].system


async def test_memory_is_found_under_a_name_with_a_space(bench, project, model):
    project.write({".claude/agent-memory/DB Expert/MEMORY.md": "Never drop a table."})
    text = "---\nname: DB Expert\ndescription: Knows SQL.\nmemory: project\n---\nHelp."

    await bench.result(call("Glob", pattern="*"), role=parse_role(text, "db.md").role)

    assert "Never drop a table." in model.requests[-1].system
