"""What a teammate is told when its commands go over a cap."""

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


def test_a_teammate_deletes_what_went_over_the_cap_and_lands_the_rest(project, model):
    project.commit({".gitteam/config.toml": 'max_disk = "4m"\n'})
    add_task(make_team(project), "a")
    model.on(
        coder_of("a"),
        write("a.txt") + call("Bash", command="head -c 9000000 /dev/zero >junk"),
        submit(),
        call("Bash", command="rm junk"),
        submit(),
    )
    model.on(reviewer_of("a"), ship())
    project.gitteam("run", "--yes", "--ci=true")

    told = [str(each.body["messages"][-1]) for each in requests_of(model, coder_of("a"))]
    assert "cap of 4 MiB of new files" in told[1] and "`max_disk`" in told[1]
    assert "Not submitted" in told[2] and "junk (4 MiB)" in told[2]
    assert landed_files(project) == {".gitteam/config.toml", "a.txt"}
    sizes = project.git("cat-file", "--batch-all-objects", "--batch-check=%(objectsize)")
    assert max(map(int, sizes.split())) < 1 << 20
