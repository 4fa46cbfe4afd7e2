from functools import reduce
from operator import add

import pytest

from gitteam.demo.script import call
from gitteam.workspace.reading.commit_files import CommitFiles
from tests.support.project import Project

FILES = {
    "a.py": "def one(\n    x,\n):\n    return f'{e}'\n",
    "b.txt": "one\n",
    "web/c.ts": "\ufeffone\r\nÉté\r\n",
    "wide.ini": "size=16\r\n".encode("utf-16"),
    "marked.lock": "pinned\n",
    "latin.cfg": b"caf\xe9\n",
    "blob.bin": b"\0buried",
    ".gitattributes": "*.lock -diff binary\n",
}
NAMES = {"output_mode": "files_with_matches"}
FOUND = [
    ({"pattern": "one", "glob": "!*.txt", **NAMES}, "a.py\nweb/c.ts"),
    ({"pattern": "one", "glob": "*.{py,ts} !web/**", **NAMES}, "a.py"),
    ({"pattern": "one", "glob": "*.txt,*.ts", **NAMES}, "b.txt\nweb/c.ts"),
    ({"pattern": "one", "glob": "web/*.ts", "path": "web", **NAMES}, "web/c.ts"),
    ({"pattern": "one", "type": "py", **NAMES}, "a.py"),
    ({"pattern": r"one\(.*x,\n", "multiline": True}, "a.py:1:def one(\na.py:2:    x,"),
    ({"pattern": "^one$", "path": "web"}, "web/c.ts:1:one"),
    ({"pattern": "été", "-i": True}, "web/c.ts:2:Été"),
    ({"pattern": r"\x{c9}t\p{L}\z"}, "web/c.ts:2:Été"),
    ({"pattern": r"\<x\>", "-B": 1}, "a.py-1-def one(\na.py:2:    x,"),
    ({"pattern": "'{e}'", "-o": True}, "a.py:4:'{e}'"),
    ({"pattern": "size=[[:digit:]]{2}"}, "wide.ini:1:size=16"),
    ({"pattern": "pinned", "output_mode": "count"}, "marked.lock:1"),
    ({"pattern": "one", "offset": 2, **NAMES}, "web/c.ts"),
    ({"pattern": "absent", "path": "web"}, "No matches."),
]
EXPLAINED = [
    ({"pattern": "buried"}, "Not searched, binary: blob.bin"),
    ({"pattern": "café"}, "not UTF-8 (search it for ASCII text): latin.cfg"),
    ({"pattern": r"x,\n\)"}, "Set `multiline`"),
    ({"pattern": "one", "type": "cobol"}, "not supported"),
    ({"pattern": "one", "glob": "*.rs"}, "Nothing was searched"),
    ({"pattern": "one", "-v": True}, "-v"),
]


async def answers(bench, cases, **fields):
    calls = reduce(add, (call("Grep", **arguments) for arguments, _ in cases))
    return [block["content"] for block in await bench.results(calls, **fields)]


@pytest.mark.parametrize("source", ["worktree", "commit"])
async def test_grep_finds_it_or_says_what_it_did_not_search(bench, project, source):
    workspace = await bench.open_workspace(FILES)
    files = workspace if source == "worktree" else CommitFiles(project.repo, "HEAD")
    assert await answers(bench, FOUND, files=files) == [answer for _, answer in FOUND]
    explained = await answers(bench, EXPLAINED, files=files)
    for answer, (_, cause) in zip(explained, EXPLAINED, strict=True):
        assert cause in answer and "No matches" not in answer


async def test_ignored_files_and_submodules_are_searched_or_named(bench, project, tmp_path):
    library = Project.create(tmp_path / "library")
    library.commit({"lib.py": "inside\n"})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.root), "lib")
    workspace = await bench.open_workspace({".gitignore": "out/\n"})
    await workspace.write("out/log", b"generated\n")
    assert await bench.result(call("Grep", pattern="inside")) == "lib/lib.py:1:inside"
    assert "to search it): out/" in await bench.result(call("Grep", pattern="generated"))
    assert "out/log:1" in await bench.result(call("Grep", pattern="generated", path="out"))
    commit = CommitFiles(project.repo, "HEAD")
    answer = await bench.result(call("Grep", pattern="inside"), files=commit)
    assert "submodule or too large: lib" in answer


async def test_a_pattern_that_takes_for_ever_is_stopped(bench, project, monkeypatch):
    monkeypatch.setattr("gitteam.workspace.reading.search._SEARCH_SECONDS", 0.1)
    project.commit({"f": "a" * 60 + "!"})
    assert "took over" in await bench.refusal(call("Grep", pattern=r"^(a|aa)+\1$"))
