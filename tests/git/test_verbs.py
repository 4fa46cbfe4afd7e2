import pickle

import pytest

from gitteam.git import config, history, index, objects, refs, worktrees
from gitteam.git.command import GitFailed


def test_log_reads_each_part_of_a_commit(project):
    git, first = project.repo.git, project.git("rev-parse", "HEAD")
    message = "A subject\nthat wraps\n\nA body.\n\nTask: a\nOther: x\nTask: b\n  c\n"
    second = project.commit({"a": "1\n"}, message)

    newest, oldest = history.log(git, "main", trailer="Task")

    assert newest == history.Commit(
        id=second,
        tree=project.git("rev-parse", "HEAD^{tree}"),
        parents=[first],
        date=project.git("log", "-1", "--format=%cI"),
        subject="A subject that wraps",
        trailer_values=["a", "b", "c"],
        message=message,
    )
    assert (oldest.id, oldest.parents, oldest.trailer_values) == (first, [], [])
    assert history.subject_list(git, "main", 5, "Task").rstrip() == "- Start the project"


def test_log_takes_no_option_for_a_revision(project):
    with pytest.raises(GitFailed):
        history.log(project.repo.git, "--all")


def test_worktrees_are_listed_with_their_branches(project, tmp_path):
    git, linked, detached = project.repo.git, tmp_path / "a b\nc", tmp_path / "detached"
    worktrees.add_worktree(git, linked, "topic", create_at="main")
    project.git("worktree", "add", "--detach", str(detached))

    assert worktrees.list_worktrees(git) == [
        (project.root, "refs/heads/main", False),
        (linked, "refs/heads/topic", False),
        (detached, None, False),
    ]
    assert worktrees.is_checked_out(git, "refs/heads/topic")
    assert not worktrees.is_checked_out(git, "refs/heads/top")


def test_a_ref_moves_or_goes_only_from_the_expected_commit(project):
    git, old = project.repo.git, project.git("rev-parse", "HEAD")
    new, ref = project.commit({"a": "1\n"}), "refs/heads/line\u2028separator"
    refs.move_ref(git, ref, None, old, "test")

    with pytest.raises(GitFailed, match="already exists") as caught:
        refs.move_ref(git, ref, None, new, "test")
    refs.delete_ref_if_at(git, ref, new)

    assert refs.list_refs(git, "refs/heads") == {ref: old, "refs/heads/main": new}
    # Errors travel between the nodes of a cluster.
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_paths_are_literal_and_names_are_globs(project):
    project.commit({"*.txt": "", "a.txt": "", "deep/b.toml": ""})

    found = index.tracked_files(project.repo.git, ["*.txt"], named=["*.toml"])

    assert found == ["*.txt", "deep/b.toml"]


def test_a_path_is_read_through_links(project):
    (project.root / "link").symlink_to("docs/a b")
    project.git("add", "link")
    git, head = project.repo.git, project.commit({"docs/a b": "text\n"})

    assert objects.read_path(git, head, "link") == ("blob", b"text\n")
    assert objects.read_path(git, head, "no blob")[0] != "blob"
    assert objects.tree_paths(git, head, "docs/", recursive=False) == ["docs/a b"]
    assert objects.object_ids(git, "main", "no such name") == [head, ""]


def test_the_users_settings_are_told_apart_from_gitteams(project):
    git = project.repo.git
    assert config.hooks_paths(git) == []
    project.git("config", "core.hooksPath", ".husky")
    project.git("config", "user.name", "A B")
    project.git("config", "user.email", "a@example.invalid")

    assert project.repo.hooks_folder() == project.root / ".husky"
    assert config.identity(git, "COMMITTER") == "A B <a@example.invalid>"
