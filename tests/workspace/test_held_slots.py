"""A process remembers the slots that it holds, and does not read their files again."""

import shutil
from contextlib import closing

from gitteam.workspace.files.slots import Slots


def test_a_held_slot_is_not_given_out_until_it_is_closed(project):
    slots = Slots(project.paths)
    with closing(slots.take("ci", None)) as first, closing(slots.take("ci", None)) as second:
        assert first.folder != second.folder and not slots.has_free("ci")
    with closing(Slots(project.paths).take("ci", None)) as theirs:
        theirs.update(purpose="task")

    assert slots.count("ci") == 1 and slots.has_free("ci")


def test_a_new_slot_is_made_after_a_held_one_was_deleted(project):
    slots = Slots(project.paths)
    with closing(slots.take("ci", None)) as deleted:
        shutil.rmtree(deleted.folder)

        with closing(slots.take("task", "branch")) as new:
            assert slots.states() == {new.folder: new.state}
