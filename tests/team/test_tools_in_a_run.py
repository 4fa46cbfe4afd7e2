"""What a default teammate is sent, and what it can do with it."""

import json
import re
import socket

from gitteam.demo.script import call, reviewer, ship
from tests.support.team import (
    add_easy_task,
    add_task,
    coder_of,
    make_team,
    requests_of,
    submit,
    write,
)


async def test_the_fixed_prompt_of_a_teammate_is_under_10_kb(project, model):
    team = make_team(project)
    add_easy_task(team, model, "a")

    await team.run()

    [request] = requests_of(model, coder_of("a"))
    size = len(json.dumps({part: request.body[part] for part in ("system", "tools")}))
    assert size < 10_000


def test_a_teammate_reaches_all_of_cis_output_and_hears_of_a_closed_port(project, model):
    project.configure(ci="seq 40000; test ! -e broken", setup="")
    add_task(make_team(project), "a")
    model.on(reviewer(), ship(), repeat=True)

    def read_log(request):
        log = re.search(r"/gitteam/ci/\S+", request.last_message)[0]
        grep = call("Grep", pattern="^15000$", path=log, **{"-C": 1, "-A": 0})
        return call("Read", file_path=log, offset=20000, limit=1) + grep

    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        model.on(
            coder_of("a"),
            call("Bash", command=f"seq 30000; echo >/dev/tcp/127.0.0.1/{port}"),
            write("broken") + submit(),
            read_log,
            call("Bash", command="mv broken whole") + submit(),
        )
        project.gitteam("run", "--yes")

    _, ran, returned, read = (each.last_message for each in requests_of(model, coder_of("a")))
    assert ran.count("left out") == 1 and f"Port {port} is open on the person's machine" in ran
    assert returned.count("characters are left out") == 1
    assert "20000\t20000" in read and "-14999-14999" in read and "-15001-" not in read
