import pytest

from gitteam.workspace.base import PathRefused, Search
from gitteam.workspace.files.tree import Tree
from tests.support.workspaces import sh, task


@pytest.fixture
def sandbox():
    return "bubblewrap"


@pytest.fixture
async def workspace(open_pool, project, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/a.py").write_text("secret = 1\n")
    files = {".gitignore": "build/\n", "src/a.py": "alpha = 1\n", "src/deep/b.js": "ALPHA\n"}
    project.commit(files)
    return await (await open_pool()).open(task(project))


async def test_no_path_leads_outside(workspace, tmp_path):
    outside = tmp_path / "outside"
    await sh(
        workspace, f"ln -s {outside} out; ln -s ../outside/a.py up; ln -s .git git; ln -s me me"
    )
    ways = ["../outside/a.py", f"{outside}/a.py", "out/a.py", "out/new", "up", "src/../../x", "me"]
    for path in [*ways, ".git", "src/.GIT/config", "git", "a\0b", f"{workspace.root}-2/x"]:
        for call in (
            workspace.read(path),
            workspace.write(path, b"changed"),
            workspace.glob("*", path),
            workspace.grep(Search(pattern="secret", path=path)),
        ):
            with pytest.raises(PathRefused):
                await call
    assert [file.read_text() for file in outside.iterdir()] == ["secret = 1\n"]


async def test_a_search_does_not_follow_a_link_that_took_a_tracked_folders_place(
    workspace, tmp_path
):
    await sh(workspace, f"rm -r src; ln -s {tmp_path}/outside src")
    assert await workspace.glob("**/*.py") == []
    for glob in (None, "*.py"):
        assert "secret" not in "".join(await workspace.grep(Search(pattern="secret", glob=glob)))


def test_a_link_swapped_in_during_a_call_is_never_followed(tmp_path):
    inside, outside = tmp_path / "inside", tmp_path / "outside"
    for folder in (inside / "real", outside):
        folder.mkdir(parents=True)
    (inside / "link").symlink_to(outside)

    class Swapped(Tree):
        def resolve(self, path):
            resolved = super().resolve(path)
            (inside / "real").rename(inside / "old")
            (inside / "link").rename(inside / "real")
            return resolved

    with pytest.raises(PathRefused):
        Swapped(inside, inside).write("real/file", b"x")
    assert list(outside.iterdir()) == []


async def test_links_inside_are_followed_and_a_write_keeps_the_mode(workspace):
    await sh(workspace, 'chmod +x src/a.py; ln -s "$PWD/src" absolute; ln -s ../a.py src/deep/rel')
    await workspace.write("absolute/deep/rel", b"x")
    assert await sh(workspace, "test -x src/a.py && test -L src/deep/rel && cat src/a.py") == "x"


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("nope", "does not exist"),
        ("src", "is a folder"),
        ("src/a.py/x", "a file where a folder"),
        ("pipe", "not a regular file"),
        ("huge", "larger than 64 MiB"),
    ],
)
async def test_what_cannot_be_read_says_why(workspace, path, reason):
    await sh(workspace, "mkfifo pipe; truncate -s 1G huge")
    with pytest.raises(PathRefused, match=reason):
        await workspace.read(path)
    await sh(workspace, "rm huge")


async def test_searches_see_new_files_and_ignored_ones_only_by_name(workspace):
    await sh(workspace, "mkdir build; echo alpha > build/c.py; echo alpha > new.py; rm README.md")
    assert await workspace.glob("*.{py,md}") == ["new.py", "src/a.py"]
    assert await workspace.glob("deep/*", "src") == ["src/deep/b.js"]
    assert await workspace.glob("*.py", "build") == ["build/c.py"]
    assert await workspace.grep(Search(pattern=r"alpha\b")) == [
        "new.py:1:alpha",
        "src/a.py:1:alpha = 1",
    ]
    assert await workspace.grep(Search(pattern="alpha", path="build")) == ["build/c.py:1:alpha"]
    only_js = Search(pattern="alpha", glob="*.js", ignore_case=True, mode="files_with_matches")
    assert await workspace.grep(only_js) == ["src/deep/b.js"]
    with pytest.raises(PathRefused, match="search failed"):
        await workspace.grep(Search(pattern="("))
