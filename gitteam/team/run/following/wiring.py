"""Builds the parts that follow pull requests."""

from gitteam.gate.landers.follow import Follower
from gitteam.gate.landers.task_pull import TaskPullLander
from gitteam.gate.landers.team_pull import TeamPullLander
from gitteam.secrets import Secrets
from gitteam.team.run.following.feedback import PullFeedback
from gitteam.team.run.following.polling import PullPolling
from gitteam.team.run.following.task_pulls import TaskPulls
from gitteam.team.run.following.team_pulls import TeamPulls
from gitteam.team.run.gate_jobs import GateJobs
from gitteam.team.state.task_workspaces import TaskWorkspaces


def build_polling(
    gate_jobs: GateJobs, workspaces: TaskWorkspaces, secrets: Secrets
) -> PullPolling | None:
    """Return None unless the run lands through pull requests."""
    board, delivery, jobs = gate_jobs.board, gate_jobs.delivery, gate_jobs.jobs
    if not isinstance(delivery.lander, TaskPullLander | TeamPullLander):
        return None
    lander, events = delivery.lander.without_waiting(), delivery.events
    follower = Follower(lander.forge)
    feedback = PullFeedback(delivery.config, follower, board, gate_jobs.parking, secrets, events)
    if isinstance(lander, TaskPullLander):
        return PullPolling(TaskPulls(lander, feedback, board, delivery, gate_jobs), jobs=jobs)
    return PullPolling(TeamPulls(lander, feedback, board, workspaces, jobs, events), jobs=jobs)
