"""`Submit` tells a teammate, once, what it would not notice about its change."""

from gitteam.demo.script import call, ship
from tests.support.team import (
    add_task,
    coder_of,
    landed_files,
    make_team,
    requests_of,
    reviewer_of,
    submit,
    write,
)


async def test_ignored_source_and_binaries_are_named_once(project, model):
    project.commit({".gitignore": "logs/\n"})
    team = make_team(project)
    add_task(team, "a")
    build = call("Bash", command=r"printf '\0' | tee check > icon.png")
    ignore = call("Bash", command="echo check >> .gitignore")
    model.on(
        coder_of("a"),
        write("app/logs/rotate.py") + submit(),
        write("app/logs/more.py") + build + submit(),
        ignore + submit(),
    )
    model.on(reviewer_of("a"), ship())

    assert (await team.run()).exit_code == 0

    _, first, second = (each.last_message for each in requests_of(model, coder_of("a")))
    assert "No file has changed" in first and "will not land: app/logs/rotate.py." in first
    assert "will not land: app/logs/more.py." in second and "will land: check, icon.png." in second
    assert landed_files(project) == {".gitignore", "icon.png"}
