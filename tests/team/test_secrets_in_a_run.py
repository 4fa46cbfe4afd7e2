"""Secrets and large files, through the real command."""

import re

from gitteam.demo.script import call, reviewer, ship, teammate
from tests.support.team import landed_files, submit, write

SECRET = "tin Lamp 88 rows #q"


def test_a_copied_secret_is_hidden_and_stopped_while_ordinary_words_land(project, model):
    project.commit({".gitignore": ".env\n"})
    project.write({".env": f"RABBIT_PASSWORD=rabbitmq\nSMTP_PASSWORD='{SECRET}'\n"})
    project.configure(ci="true", copy=[".env"])
    project.gitteam("task", "add", "Configure it")

    def write_back(request):
        return write("copy.txt", re.search(r"\[redacted:\w+\]", request.last_message)[0]) + submit()

    mend = call("Bash", command="echo rabbitmq > copy.txt; seq 500000 > large.txt") + submit()
    model.on(teammate(), call("Bash", command="cat .env"), write_back, mend)
    model.on(reviewer(), ship())

    output = project.gitteam("run", "--yes").stderr

    assert "RABBIT_PASSWORD=rabbitmq" in model.requests[1].last_message
    assert "copy.txt holds the value of SMTP_PASSWORD in .env" in model.requests[2].last_message
    assert SECRET not in str([request.body for request in model.requests]) + output
    assert landed_files(project) == {".gitignore", "copy.txt", "large.txt"}
    assert "gate without review: large.txt (its diff is too large)." in output
