"""With `sandbox = "none"`, commands are not confined, but their processes are still cleaned up."""

from gitteam.sandbox.base import Sandbox, Spec
from gitteam.sandbox.network.gateway import Gateway
from gitteam.sandbox.supervised import PYTHON, SUPERVISOR, SupervisedSandbox


class Unconfined:
    name = "none"
    can_mount = False
    can_overlay = False
    uses_host_tools = True
    caps = None
    not_enforced = ("Commands can reach all your files, your processes and the network.",)

    async def start(self, spec: Spec) -> Sandbox:
        return await SupervisedSandbox.start([*PYTHON, str(SUPERVISOR)], spec.cwd, {}, Gateway())
