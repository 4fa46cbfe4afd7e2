import pytest

from gitteam.config import load_config, load_template
from gitteam.git.project_files import CheckoutFiles, CommittedFiles
from gitteam.roles.library import load_roles

ROLE = "---\nname: scribe\ndescription: Writes.\n---\nWrite."
SETTINGS = {
    ".gitteam/config.toml": 'ci = "make check"\n',
    ".gitteam/teams/pair.toml": "teammates = 2\n",
    "shared/agents/deep/scribe.md": ROLE,
    "docs/rules.md": "Rule A.",
    "lib/a.py": "",
}


@pytest.fixture
def root(project):
    (project.root / ".claude").mkdir()
    (project.root / ".claude/agents").symlink_to("../shared/agents")
    (project.root / "CLAUDE.md").symlink_to("docs/rules.md")
    project.git("add", ".claude", "CLAUDE.md")
    project.commit(SETTINGS)
    return project.root


@pytest.mark.parametrize("mode", ["--cone", "--no-cone", "--sparse-index", "linked"])
def test_settings_that_a_sparse_checkout_leaves_out_still_count(project, root, mode, tmp_path):
    if mode == "linked":
        root, mode = tmp_path / "linked", "--cone"
        project.git("worktree", "add", "-q", str(root))
    project.git("-C", str(root), "sparse-checkout", "set", mode, "lib")
    assert not (root / ".gitteam").exists()
    assert load_config(root).ci == "make check"
    assert load_template(root, "pair").teammates == 2
    assert load_roles(root).get("scribe").source == ".claude/agents/deep/scribe.md"
    assert CheckoutFiles(root).read("CLAUDE.md") == b"Rule A."


def test_a_file_that_the_user_deleted_does_not_count(project, root):
    project.git("sparse-checkout", "set", "lib", ".gitteam")
    (root / ".gitteam/config.toml").unlink()
    assert load_config(root).ci is None


def test_an_ordinary_checkout_is_read_without_git(root, monkeypatch):
    monkeypatch.setenv("PATH", "")
    files = CheckoutFiles(root)
    assert files.read(".mcp.json") is None
    assert files.files_under(".claude/agents") == [".claude/agents/deep/scribe.md"]


def test_a_commit_can_be_joined_by_untracked_files_but_never_by_a_later_change(project, root):
    base = project.git("rev-parse", "HEAD")
    project.commit({"docs/rules.md": "Changed.", "docs/added.md": "Added."})
    project.write({"docs/own.md": "Own."})
    files = CommittedFiles(project.repo.git, base, untracked_too=True)
    found = {name: files.read(name) for name in files.files_under("docs")}
    assert found == {"docs/own.md": b"Own.", "docs/rules.md": b"Rule A."}
    assert (files.read("CLAUDE.md"), files.read("docs/added.md")) == (b"Rule A.", None)
    assert CommittedFiles(project.repo.git, base).read("docs/own.md") is None
