"""The parsers that are fuzzed. Where a result has a property that must hold, it is checked."""

import tempfile
from itertools import count
from pathlib import Path, PurePath

from benchmarks.fuzz import samples
from benchmarks.fuzz.cases import Target
from gitteam.agent.transcript import Transcript, read_steps, transcript_path
from gitteam.board import taskfile
from gitteam.config import Config, parse_config
from gitteam.gate.base import Submission
from gitteam.gate.message import commit_message
from gitteam.gate.runner_output import ran_tests
from gitteam.git.project_files import CheckoutFiles
from gitteam.git.repo import Repo
from gitteam.guards.shell import command_matches, everything_run
from gitteam.review.base import ReviewRequest
from gitteam.review.change.check_settings import changed_settings, is_manifest
from gitteam.review.change.diff import FileChange, split
from gitteam.review.change.weakened_checks import weakened_checks
from gitteam.review.output.markdown import escape_paragraph
from gitteam.roles.parse import parse_role
from gitteam.secrets import Secrets
from gitteam.secrets.granted import in_file
from gitteam.secrets.scan import scan
from gitteam.team.user.importing.files import read_tasks
from gitteam.workspace.environment.denials import explain_denial
from gitteam.workspace.environment.detect.folder import Folder
from gitteam.workspace.environment.detect.guesses import Guesses
from gitteam.workspace.environment.detect.plan import make_plan

_NO_FOLDER = Path("/no/such/folder")
_YAML_SECONDS_PER_MEGABYTE = 100  # PyYAML is linear, and slow.


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def _task_file(data: bytes) -> None:
    written = taskfile.dump(taskfile.load(data))
    assert taskfile.dump(taskfile.load(written)) == written, "The task changes when it is saved."


def _task_list(data: bytes) -> None:
    ids = map(str, count())
    read_tasks({"tasks.md": taskfile.decode(data)}, lambda: next(ids), lambda _: False)


def _transcript(data: bytes) -> None:
    with tempfile.TemporaryDirectory() as name:
        transcript_path(Path(name), "talk").write_bytes(data)
        read_steps(Path(name), "talk")
        Transcript.load(Path(name), "talk")


def _patch(data: bytes) -> None:
    paths = ("tests/test_a.py", "src/a.rs")
    changes = [FileChange(path, path, "modified", _text(data)) for path in paths]
    weakened_checks(Repo(_NO_FOLDER, _NO_FOLDER), ReviewRequest(base="", head=""), changes, "make")
    shown = "".join(piece.patch for part in split(changes[:1], limit=100) for piece in part)
    assert shown.replace(f"[the diff of {paths[0]}, continued]\n", "") == changes[0].patch


def _granted_file(data: bytes) -> None:
    name = (".env", "a.json", "a.yml", "a.toml", ".netrc", "a.key")[len(data) % 6]
    values = dict(in_file(PurePath(name), data))
    secrets = Secrets(tuple(sorted(values.items(), key=lambda pair: -len(pair[0]))))
    text = _text(data)
    assert secrets.restore(secrets.redact_known(text)) == text, "A mask is not undone."


def _secret_scan(data: bytes) -> None:
    secrets = Secrets((("open-sesame", "$PASSWORD"),))
    pieces = (data[start : start + 30_000] for start in range(0, len(data), 30_000))
    assert scan(secrets, pieces) == scan(secrets, [data]), "Reading in pieces changes the result."
    secrets.redact(_text(data))


def _message(data: bytes) -> None:
    text = _text(data)
    escape_paragraph(text)
    for verbatim in (True, False):
        submission = Submission(task_id="t", commit="c", message=text, title="T", verbatim=verbatim)
        assert commit_message(submission).endswith("\nGitteam-Task: t\n")


def _command_line(data: bytes) -> None:
    for words in everything_run(_text(data)).commands:
        command_matches(words, "* * * --force:*")


def _command_output(data: bytes) -> None:
    ran_tests(_text(data))
    explain_denial(_text(data), config=Config(), root=_NO_FOLDER, sandbox="kernel", stage="setup")


def _project_file(data: bytes) -> None:
    files = dict(_text(each).split("\n", 1) for each in samples.PROJECT_FILES)
    name, _, text = _text(data).partition("\n")
    if name in files:
        if is_manifest(name):
            changed_settings(name, files[name].encode(), text.encode())
        files |= {name: text, "tests/test_a.py": ""}
        top = Folder(CheckoutFiles(_NO_FOLDER), frozenset(files), "", files)
        make_plan(Guesses.find(top, ""), {}, None)


TARGETS = {
    "task-file": Target(_task_file, samples.TASK_FILES, _YAML_SECONDS_PER_MEGABYTE),
    "role-file": Target(
        lambda data: parse_role(_text(data), "a.md"), samples.ROLE_FILES, _YAML_SECONDS_PER_MEGABYTE
    ),
    "task-list": Target(_task_list, samples.TASK_LISTS, _YAML_SECONDS_PER_MEGABYTE),
    "config": Target(lambda data: parse_config(data, "config.toml"), samples.CONFIG_FILES),
    "transcript": Target(_transcript, samples.TRANSCRIPTS),
    "diff": Target(_patch, samples.PATCHES),
    "granted-file": Target(_granted_file, samples.SECRET_FILES, 20),
    "secret-scan": Target(_secret_scan, samples.SECRET_FILES),
    "message": Target(_message, samples.MESSAGES),
    "command-line": Target(_command_line, samples.COMMAND_LINES, 20),
    "command-output": Target(_command_output, samples.COMMAND_OUTPUTS, 20),
    "project-file": Target(_project_file, samples.PROJECT_FILES, _YAML_SECONDS_PER_MEGABYTE),
}
