"""Wraps every use of Ray, which places workers, delivers calls and notices dead nodes."""

import asyncio
import logging
import os
import socket
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from typing import Any, Concatenate, ParamSpec, TypeVar
from urllib.parse import urlsplit

import ray
from ray._private import auto_init_hook
from ray._raylet import IMPLICIT_RESOURCE_PREFIX  # type: ignore[attr-defined]
from ray.exceptions import RayTaskError

from gitteam.clock import awake_time
from gitteam.cluster.worker import Worker
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.text import printable
from gitteam.waiting import in_thread
from gitteam.workspace.base import WorkspaceLost

_T = TypeVar("_T")
_P = ParamSpec("_P")
_CONNECT_SECONDS = 10
_POLL_SECONDS = 5
_NO_NODE_SECONDS = 300
# Every node has exactly one unit of an implicit resource, without any configuration.
_CI_RESOURCE = f"{IMPLICIT_RESOURCE_PREFIX}gitteam_ci"
_RESOURCE_STEPS = 10_000
_RAY_WORKER: Any = ray.remote(Worker)


@cache
def connect(address: str) -> None:
    """Connect to the cluster, which Ray allows once for each process. This blocks."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # Once the connection is lost, a call would otherwise start a cluster on this machine.
    auto_init_hook.enable_auto_connect = False
    try:
        if address != "auto":
            # Ray takes minutes to give up on an address, and for some words starts a cluster.
            url = urlsplit(address if "://" in address else f"//{address}")
            if not (url.hostname and url.port):
                raise ValueError("it needs a host and a port")
            socket.create_connection((url.hostname, url.port), _CONNECT_SECONDS).close()
        join = partial(ray.init, address, log_to_driver=False, logging_level=logging.ERROR)
        try:
            join()
        except ConnectionAbortedError:
            # Now and then, the process that the head starts for a client exits at once.
            join()
    except Exception as error:
        raise GitteamError(
            f"gitteam cannot join the Ray cluster at {address}: {_cause(error)}",
            "Give ray://HOST:10001, or `auto` on one of its nodes. It needs the same Python and "
            "Ray as here, and its token in ~/.ray/auth_token.",
        ) from None


def nodes() -> dict[str, bool]:
    """Map each live node to whether it takes work, which one without CPUs does not. This blocks."""
    alive = (node for node in ray.nodes() if node["Alive"])  # type: ignore[no-untyped-call]
    return {node["NodeID"]: "CPU" in node["Resources"] for node in alive}


class Actor:
    _handle: Any = None
    _ended = False

    async def place(self, config: Config, *, for_ci: bool) -> str:
        """Start the actor once a node has room for it, and return that node's id."""
        await in_thread(self._create, config.ci_parallel if for_ci else None)
        placed = asyncio.ensure_future(self.call(_node_id))
        began = node_last_seen = awake_time()
        try:
            while not (await asyncio.wait([placed], timeout=_POLL_SECONDS))[0]:
                now = awake_time()
                if any((await asyncio.to_thread(nodes)).values()):
                    node_last_seen = now
                if now - node_last_seen > _NO_NODE_SECONDS or now - began > config.ci_timeout * 2:
                    raise GitteamError(
                        f"The cluster had no room for {now - began:.0f} s.",
                        "See `ray status`, and add a node that has a free CPU.",
                    )
            return placed.result()
        finally:
            placed.cancel()

    async def call(
        self,
        method: Callable[Concatenate[Worker, _P], Awaitable[_T]],
        *args: _P.args,
        **options: _P.kwargs,
    ) -> _T:
        """Call a method of the worker. Cancelling this also cancels it on the node."""
        if self._ended:  # Ray kills an actor in the background, so it might still answer.
            raise WorkspaceLost("The workspace is closed.")
        sent: list[Any] = []
        try:
            await in_thread(lambda: sent.append(self._handle.call.remote(method, *args, **options)))
            reply: Future[_T] = sent[0].future()
            reply.set_running_or_notify_cancel()  # Ray fills it in, cancelled or not.
            return await asyncio.wrap_future(reply)
        except asyncio.CancelledError:
            with suppress(Exception):
                await in_thread(ray.cancel, sent[0])
            raise
        except RayTaskError as error:
            raise error.cause from error
        except Exception as error:
            # Ray's client also lets the errors of its transport through.
            raise WorkspaceLost(f"A node of the cluster is lost: {_cause(error)}") from error

    async def end(self) -> None:
        """Kill the actor, which also ends its sandbox and frees its share of the node."""
        self._ended = True
        with suppress(Exception):
            await in_thread(ray.kill, self._handle)

    def _create(self, ci_slots: int | None) -> None:
        options: dict[str, Any] = {"num_cpus": 0, "scheduling_strategy": "SPREAD"}
        if ci_slots:
            share = _RESOURCE_STEPS // ci_slots / _RESOURCE_STEPS
            options |= {"num_cpus": 1, "resources": {_CI_RESOURCE: share}}
        try:
            if no_cpus := [node for node, has_cpus in nodes().items() if not has_cpus]:
                options["label_selector"] = {"ray.io/node-id": f"!in({','.join(no_cpus)})"}
            self._handle = _RAY_WORKER.options(**options).remote()
        except Exception as error:
            raise WorkspaceLost(f"The cluster does not answer: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    """Return the last line, where Ray puts the cause after a traceback or a list of ids."""
    return printable(str(error)).strip().rpartition("\n")[2]


async def _node_id(_: Worker) -> str:
    return str(ray.get_runtime_context().get_node_id())
