"""The pull-request landers work with any Forge."""

from dataclasses import replace

from gitteam.board.sharing.remote import Remote
from gitteam.events import EventLog
from gitteam.gate.base import Landed
from gitteam.gate.landers.forge import PullRequest
from gitteam.gate.landers.team_pull import TeamPullLander


class MemoryForge:
    """A code host that keeps its pull requests in a list, beside a bare repository."""

    name = "the test host"

    def __init__(self, origin):
        self.origin = origin
        self.branches, self.pulls, self.updated = [], [], []

    def find_pulls(self, branch):
        return [pull for pull in self.pulls if self.branches[pull.number] == branch]

    def open_pull(self, branch, target, title, body):
        number, head = len(self.pulls), self.origin.git("rev-parse", branch)
        self.branches.append(branch)
        url, ref = f"test:{number}", f"heads/{branch}"
        self.pulls.append(PullRequest(number, url, head, ref, "open", branch, target))
        return self.pulls[number]

    def update_pull(self, number, title, body, base):
        self.updated.append(number)
        return self.pulls[number]

    def get_pull(self, number):
        return self.pulls[number]

    def is_queued(self, number):
        return False

    def merge(self, number):
        head = self.origin.git("rev-parse", self.branches[number])
        self.origin.git("update-ref", "refs/heads/main", head)
        self.pulls[number] = replace(self.pulls[number], head=head, state="merged")


async def test_changes_collect_in_one_pull_request_until_it_is_merged(rig, origin, board):
    forge, remote = MemoryForge(origin), Remote(rig.paths, "origin")
    rig.restart(lander=TeamPullLander(rig.paths, "main", remote, EventLog(), board, forge))

    for task in "ab":
        assert isinstance(await rig.submit(rig.work(task)), Landed)
    assert (len(forge.pulls), forge.updated) == (1, [0])
    forge.merge(0)
    assert isinstance(await rig.submit(rig.work("c")), Landed)

    assert origin.git("log", "-2", "--format=%s", "main").splitlines() == ["Do b", "Do a"]
    assert origin.git("log", "--format=%s", f"main..{forge.branches[1]}") == "Do c"
