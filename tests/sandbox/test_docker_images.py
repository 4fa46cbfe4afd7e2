"""Images that are built from a project's Dockerfile or devcontainer.json, on a real engine."""

import json

import pytest

from gitteam.config import Config
from gitteam.demo.script import call, ship
from gitteam.errors import GitteamError
from gitteam.sandbox.docker.sandbox import Docker
from gitteam.workspace.approvals.record import ApprovalsFile
from tests.support.docker_fixtures import IMAGE
from tests.support.team import add_task, coder_of, make_team, reviewer_of, submit
from tests.support.workspaces import ci, sh, task

pytestmark = pytest.mark.slow

TOOL = "USER 0\nRUN printf '#!/bin/sh\\necho compiled' > /bin/cc && chmod +x /bin/cc"
DEVCONTAINER = ".devcontainer/devcontainer.json"


@pytest.fixture
def sandbox():
    return "docker"


@pytest.fixture
def workspace_of(open_pool, project):
    async def open_workspace(files, **settings):
        project.commit(files)
        return await (await open_pool(image=None, **settings)).open(task(project))

    return open_workspace


def test_ci_tests_the_teammates_code_in_the_stage_that_has_the_tools(
    project, model, docker_settings
):
    dockerfile = f"""# syntax=docker/dockerfile:1
        FROM --platform=$BUILDPLATFORM {IMAGE} AS builder
        {TOOL}
        WORKDIR /app
        COPY --link src ./src
        WORKDIR src
        RUN --mount=type=cache,target=/cache cp answer /old-answer
        FROM scratch
        COPY --from=builder /old-answer /
    """
    project.commit({"Dockerfile": dockerfile, "src/answer": "old\n"})
    ci = "cc && ! ls /old-answer && cmp src/answer /app/src/answer"
    project.configure(sandbox="docker", setup="", ci=ci)
    add_task(make_team(project), "a")
    model.on(coder_of("a"), call("Bash", command="echo new > src/answer"), submit())
    model.on(reviewer_of("a"), ship())
    result = project.gitteam("run", "--yes")
    assert project.git("show", "main:src/answer") == "new"
    assert "cp answer /old-answer` fails without the project's source" in result.stderr


async def test_copied_source_leads_to_the_workspace_and_no_copy_is_left(workspace_of, project):
    dockerfile = f"""FROM {IMAGE}
        USER 0
        ARG HOME_OF_APP=/app TARGETOS
        WORKDIR $HOME_OF_APP
        COPY requirements.txt main.py ./
        COPY tool.sh /usr/local/bin/tool
        COPY etc/ /etc/
        RUN cp requirements.txt /installed && cp /etc/tool/settings /configured
        COPY . .
        COPY .env dist /app/
        RUN sh scripts/install.sh && chmod +x /usr/local/bin/tool && cp -r src main.py /opt
        RUN cp /usr/local/bin/tool /tool-$TARGETOS.sh
        COPY . /
    """
    project.write({".env": "TOKEN=stale", ".git/info/exclude": ".env\n"})
    files = {name: f"echo stale {name}" for name in ("main.py", "src/a.sh", "bin/run", "tool.sh")}
    files |= {"scripts/install.sh": "echo ran > /ran", "requirements.txt": "pinned\n"}
    workspace = await workspace_of(
        {"Dockerfile": dockerfile, "etc/tool/settings": "set\n", **files}
    )
    await sh(workspace, "for f in main.py src/a.sh src/new tool.sh; do echo echo fresh > $f; done")
    built = await sh(workspace, "cat /installed /configured /ran")
    assert built.split() == ["pinned", "set", "ran"]
    seen = await sh(
        workspace, "sh /app/main.py; sh /app/src/new; sh /src/a.sh; tool; /tool-linux.sh"
    )
    assert seen.split() == ["fresh"] * 5
    copies = "find / -xdev -type f -size -9 | xargs grep -ls stale || :"
    assert await sh(workspace, copies) == ""


async def test_only_the_targets_committed_files_are_built(open_pool, project):
    dockerfile = f"FROM {IMAGE}\nUSER 0\nCOPY note /\nRUN cp /note /built\n"
    project.commit({"Dockerfile": dockerfile, "note": "the user's"})
    project.git("switch", "-c", "gitteam/default/task/other")
    project.commit({"Dockerfile": dockerfile + "RUN echo agent > /built", "note": "an agent's"})
    project.write({"note": "unsaved"})
    workspace = await (await open_pool(image=None)).open(task(project))
    assert await sh(workspace, "cat /built") == "the user's"


async def test_what_a_task_changed_is_built_only_once_it_is_approved(open_pool, project):
    async def built():
        workspace = await (await open_pool(image=None)).open(ci(project))
        return await sh(workspace, "cat /built")

    def land(files):
        project.write(files)
        project.git("add", "-A")
        project.git("commit", "-m", "Change\n\nGitteam-Task: a")

    approvals = ApprovalsFile.of(project.paths)
    dockerfile = f"FROM {IMAGE}\nUSER 0\nCOPY . /app\nRUN sh /app/tools.sh\n"
    project.commit({"Dockerfile": dockerfile, "tools.sh": "echo own > /built"})
    land({"src/a.py": "source"})
    assert (await built(), approvals.read().requests) == ("own", {})
    land({"tools.sh": "echo script > /built"})
    assert await built() == "own"
    [name] = approvals.read().requests
    project.gitteam("approve", name)
    land({"src/b.py": "source"})
    assert (await built(), approvals.read().requests) == ("script", {})
    land({".gitteam/Dockerfile": f"FROM {IMAGE}\nUSER 0\nRUN echo new > /built"})
    assert await built() == "script"
    assert len(approvals.read().requests) == 1


@pytest.mark.parametrize(
    ("last_stage", "ci", "chosen"),
    [
        (f"FROM {IMAGE}", "sh test.sh", "first"),
        (f"FROM {IMAGE}\nUSER 0\nRUN ln -s busybox /bin/pytest", "X=1 pytest -q", "last"),
        (f"FROM {IMAGE} AS dev", "true", "last"),
        ("FROM first\nRUN false", "cc", "first"),
        ("FROM first", "cc", "last"),
    ],
)
async def test_the_stage_that_can_run_ci_is_chosen(workspace_of, last_stage, ci, chosen):
    dockerfile = f"FROM {IMAGE} AS first\n{TOOL}\nENV STAGE=first\n{last_stage}\nENV STAGE=last"
    workspace = await workspace_of({"Dockerfile": dockerfile}, ci=ci)
    assert await sh(workspace, "echo $STAGE") == chosen


async def test_a_devcontainer_is_built_as_people_save_it(workspace_of, project, monkeypatch):
    monkeypatch.setenv("PRIVATE", "secret")
    settings = """\ufeff// A comment\r
    {
        "build": {"dockerfile": "Dockerfile", "context": "../..", "target": "small",
                  "args": {"A": "${localEnv:PRIVATE:default}",},}, /* Another */
        "features": {"ghcr.io/devcontainers/features/github-cli:1": {}},
        "containerEnv": {"URL": "http://x/*\\"y\\"*/", "SRC": "${containerWorkspaceFolder}/src"},
        "remoteEnv": {"MORE": "${containerEnv:FROM_IMAGE}:more", "GONE": null},
    }"""
    dockerfile = (
        f"\ufeffFROM {IMAGE} AS small\r\nUSER 0\r\nARG A\r\nCOPY go.mod /\r\n"
        "RUN echo $A \\\r\n  # Why\r\n"
        "  > /a\r\nRUN <<END\r\ncat /go.mod >> /a\r\nEND\r\nFROM small AS dev\r\nRUN false\r\n"
    )
    folder = ".devcontainer/go"
    workspace = await workspace_of(
        {
            f"{folder}/devcontainer.json": settings,
            f"{folder}/Dockerfile": dockerfile,
            "go.mod": "m\n",
        }
    )
    seen = await sh(workspace, 'cat /a; echo "$URL" $SRC $MORE')
    assert seen.split() == ["default", "m", 'http://x/*"y"*/', f"{project.root}/src", "yes:more"]


@pytest.mark.parametrize(
    "files",
    [
        {".devcontainer.json": json.dumps({"image": IMAGE, "containerEnv": {"A": "1"}})},
        {
            DEVCONTAINER: '{"dockerComposeFile": ["../compose.yml"], "service": "app"}',
            "compose.yml": "services: {db: {image: x}, app: {build: {context: d, args: [B=1]}}}",
            "d/Dockerfile": f"FROM {IMAGE}\nARG B\nENV A=$B",
        },
        {
            DEVCONTAINER: '{"dockerComposeFile": "compose.yml", "service": "app"}',
            ".devcontainer/compose.yml": f"services:\n app:\n  image: ${{I:-{IMAGE}}}\n"
            "  environment: {A: 1}",
        },
    ],
)
async def test_a_devcontainer_comes_before_the_dockerfile(workspace_of, files):
    workspace = await workspace_of({"Dockerfile": f"FROM {IMAGE}", **files})
    assert await sh(workspace, "echo $A") == "1"


async def test_the_dockerfile_stands_in_for_a_devcontainer_with_features(workspace_of, caplog):
    features = json.dumps({"image": "absent", "features": {"x/node:1": {}}})
    workspace = await workspace_of({"Dockerfile": f"FROM {IMAGE}\nENV A=1", DEVCONTAINER: features})
    assert await sh(workspace, "echo $A") == "1"
    assert "cannot install: x/node:1. Using Dockerfile." in caplog.text


@pytest.mark.parametrize(
    ("files", "error"),
    [
        ({DEVCONTAINER: '{\n"image": }'}, "devcontainer.json cannot be read: line 2"),
        ({DEVCONTAINER: '{"build": 3}'}, "a setting has the wrong type"),
        ({DEVCONTAINER: "{}"}, "it has no `image`"),
        ({DEVCONTAINER: '{"dockerFile": "Gone"}'}, "has no .devcontainer/Gone"),
        ({DEVCONTAINER: '{"features": {"x/node:1": {}}}'}, "(?s)x/node:1.*devcontainer build"),
        ({"Dockerfile": f"FROM {IMAGE}\nRUN echo why; false"}, "(?s)does not build.*\nwhy"),
        ({"Dockerfile": f"FROM {IMAGE}\nRNU true"}, "(?i)unknown instruction: RNU"),
        ({"Dockerfile": "# Nothing"}, "no FROM line"),
    ],
)
def test_what_keeps_the_image_from_building_is_named(project, docker_settings, files, error):
    project.write(files)
    with pytest.raises(GitteamError, match=error):
        Docker.find(project.paths, Config(), (), "HEAD")
