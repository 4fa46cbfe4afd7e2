"""The record of what the person said: what it holds, and that nobody else can write it."""

import pytest

from gitteam.board.board import Board
from gitteam.board.remarks import NOTES_LIST, Remark, link_to, path_of
from gitteam.board.task import Task
from gitteam.errors import GitteamError
from gitteam.team.lifecycle import tasks


def mail(text, **fields):
    return Remark(kind="mail", text=text, **fields)


def said(board, *names):
    return [remark.text for remark in board.remarks(*names) if remark.binding]


def stored(project, name):
    return project.git("show", f"{project.paths.board_ref}:{path_of(name)}").encode() + b"\n"


def sync(*boards):
    for board in boards:
        board.sync("origin")


def test_any_text_is_read_back_and_an_id_is_taken_once(board):
    text = 'a\r\nb\u2028c\x00 "é" \x85'
    board.add_remarks("a", mail(text, id="1"), mail("half \ud800", id="2"))
    board.add_remarks("a", mail("again", id="1"))
    assert said(board, "a") == [text, "half ?"]


def test_a_link_takes_in_another_list_but_not_its_edits(board):
    board.add(Task(id="a", title="A"))
    board.add(Task(id="b", title="B"), remarks=[link_to("a")])
    board.add_remarks("a", link_to("b"), mail("for a"))
    tasks.edit(board, "a", {"body": "body of a"}, "user")
    assert said(board, "a") == ["for a", "body of a"]
    assert said(board, "b") == ["for a"]


def test_the_persons_latest_wording_outlasts_the_leads_edits(board):
    board.add(Task(id="a", title="A", body="mine"))
    tasks.edit(board, "a", {"body": "the lead's"}, "lead")
    tasks.edit(board, "a", {"body": "the lead's again"}, "lead")
    assert said(board, "a") == ["mine"]
    tasks.edit(board, "a", {"body": "mine again"}, "user")
    assert said(board, "a") == ["mine again"]


def test_only_the_person_replaces_what_they_wrote_in_a_note(board):
    board.write_note("style", "tabs", by="user")
    board.write_note("style", "and LF", by="user", append=True)
    board.write_note("style", "spaces", by="coder-1")
    assert said(board, NOTES_LIST) == ["tabs", "and LF"]
    board.write_note("style", "anything", by="user")
    assert said(board, NOTES_LIST) == ["anything"]


def test_a_line_that_was_changed_or_moved_with_git_does_not_count(project, board, commit_by_hand):
    board.add_remarks("a", mail("keep the tests"))
    line = stored(project, "a")
    forged = line.replace(b"keep", b"drop") + b"[]\n\xff\n" + line.replace(b": 1,", b": 9,")
    commit_by_hand(project, {path_of("a"): forged + line, path_of("b"): line})
    assert said(board, "a") == ["keep the tests"]
    assert said(board, "b") == []


def test_clones_keep_each_others_remarks_and_heed_only_their_own(board, origin, clone):
    other = Board(clone().paths)
    board.add(Task(id="a", title="A"))
    sync(board, other)
    board.add_remarks("a", mail("ours"))
    other.add_remarks("a", mail("theirs"))
    sync(other, board, other)
    assert (said(board, "a"), said(other, "a")) == (["ours"], ["theirs"])
    assert [remark.text for remark in board.unsealed_remarks("a")] == ["theirs"]


@pytest.mark.parametrize("left", [None, b"", b"{}\n"])
def test_a_push_cannot_take_a_remark_back(board, origin, clone, commit_by_hand, left):
    board.add_remarks("a", mail("keep the tests"))
    other = clone()
    sync(board, Board(other.paths))
    commit_by_hand(other, {path_of("a"): left})
    other.git("push", "origin", other.paths.board_ref)
    sync(board)
    assert said(board, "a") == ["keep the tests"]


def test_remarks_follow_a_task_whose_id_was_taken(board, origin, clone):
    other = Board(clone().paths)
    other.add(Task(id="a", title="Theirs"))
    board.add(Task(id="a", title="Ours"), remarks=[mail("ours")])
    sync(other, board)
    assert (said(board, "a"), said(board, f"a-{board.clone_id}")) == ([], ["ours"])


def test_remarks_hold_again_once_a_deleted_key_is_repaired(project, board):
    board.add(Task(id="a", title="A"), remarks=[link_to("goal/1"), mail("mine")])
    board.add_remarks("goal/1", Remark(kind="goal", text="the goal"))
    (project.paths.shared / "clone.key").unlink()
    board = Board(project.paths)
    board.take_over_from_lost_key()
    assert said(board, "a") == ["mine", "the goal"]


def test_a_list_refuses_to_grow_past_what_can_be_read(board):
    board.add_remarks("a", mail("first"))
    with pytest.raises(GitteamError, match="would be over"):
        board.add_remarks("a", mail("x" * 4_000_000))
    assert said(board, "a") == ["first"]
