import pytest

from gitteam.workspace.base import PathRefused, Search
from gitteam.workspace.reading.commit_files import CommitFiles
from tests.support.project import Project


@pytest.fixture
def files(project):
    (project.root / "inside").symlink_to("src/app.py")
    (project.root / "outside").symlink_to("/etc/hostname")
    project.git("add", "inside", "outside")
    head = project.commit(
        {
            "src/app.py": "one\nNeedle 42\nthree\n",
            "src/web/a b é.ts": "needle\n",
            "src/[id].tsx": "needle\n",
            "latin.txt": b"caf\xe9\r\n",
            ".gitattributes": "*.py binary\n",
        }
    )
    project.write({"untracked.py": "needle\n", "src/app.py": "edited\n"})
    return CommitFiles(project.repo, head)


async def test_reads_the_commit_and_not_the_checkout(files):
    for path in ("src/app.py", f"{files.root}/src/app.py", "./src/web/../app.py", "inside"):
        assert await files.read(path) == b"one\nNeedle 42\nthree\n"
    assert await files.read("latin.txt") == b"caf\xe9\r\n"


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("untracked.py", "does not exist"),
        (".git/config", "does not exist"),
        ("blob name", "does not exist"),
        ("../secret", "outside the repository"),
        ("/etc/hostname", "outside the repository"),
        ("outside", "leads out"),
        ("src", "is a folder"),
        (".", "is a folder"),
    ],
)
async def test_refuses_with_a_reason(files, path, reason):
    with pytest.raises(PathRefused, match=reason):
        await files.read(path)


async def test_globs(files):
    assert await files.glob("**/*.py") == ["src/app.py"]
    assert await files.glob("*.{ts,tsx}") == ["src/[id].tsx", "src/web/a b é.ts"]
    assert await files.glob("web/*", "src") == ["src/web/a b é.ts"]
    assert await files.glob(f"{files.root}/src/*.py") == ["src/app.py"]


async def test_greps_even_what_attributes_call_binary(files):
    assert await files.grep(Search(pattern=r"Needle \d+")) == ["src/app.py:2:Needle 42"]
    assert await files.grep(Search(pattern="Needle", before=1, after=1)) == [
        "src/app.py-1-one",
        "src/app.py:2:Needle 42",
        "src/app.py-3-three",
    ]
    search = Search(pattern="NEEDLE", ignore_case=True, glob="*.tsx", mode="files_with_matches")
    assert await files.grep(search) == ["src/[id].tsx"]
    assert await files.grep(Search(pattern="e", path="src/app.py", mode="count")) == [
        "src/app.py:3"
    ]
    assert await files.grep(Search(pattern="--help", path="src")) == []
    with pytest.raises(PathRefused, match="search failed"):
        await files.grep(Search(pattern="("))


async def test_works_in_a_linked_worktree_of_a_sha256_repository(tmp_path):
    project = Project.create(tmp_path / "main", init_options=["--object-format=sha256"])
    project.git("worktree", "add", "-q", str(tmp_path / "linked"))
    linked = Project(tmp_path / "linked")
    files = CommitFiles(linked.repo, linked.commit({"new.txt": "here\n"}))
    assert await files.read("new.txt") == b"here\n"
    assert await files.grep(Search(pattern="here")) == ["new.txt:1:here"]
