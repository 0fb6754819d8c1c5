"""Joins the Ray cluster that this process was started in, or starts a private one."""

import logging
import os
import secrets
import signal
import textwrap
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray._private import node, ray_constants, services, worker
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]
from ray.experimental import internal_kv

from .errors import ClusterError

_PRIVATE_LABEL = "limner/private"
# Nobody can read a private cluster's metrics and events, and gathering them is a third of Ray's own work.
_UNWATCHED = {"enable_metrics_collection": False, "event_stats": False, "task_events_report_interval_ms": 0}

_log = logging.getLogger(__name__)


def _address_to_join() -> str | None:
    if address := os.environ.get("RAY_ADDRESS"):  # `ray job submit` sets it.
        return None if address == "local" else address
    # `ray start` leaves its address in a file, which outlives a cluster that was killed.
    address = services.find_bootstrap_address(None)
    return address if address and address in services.find_gcs_addresses() else None


@contextmanager
def _private_settings() -> Iterator[None]:
    environment = {
        ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",  # On Linux too, this is what keeps Ray on loopback.
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),  # Or Ray would leave one in the user's home.
    }
    with (
        ExitStack() as afterwards,
        patch.dict(os.environ, environment),
        # Ray read the variable when it was imported.
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # Even with the dashboard and usage statistics off, the API server asks the cloud metadata
        # addresses who it is, and no option stops it. Nothing here needs it, nor the autoscaler.
        patch.object(node.Node, "start_api_server"),
        patch.object(node.Node, "start_monitor"),
        patch.object(node.Node, "start_log_monitor"),  # It only forwards logs, and none are shown.
    ):
        tokens = AuthenticationTokenLoader.instance()
        tokens.reset_cache()
        afterwards.callback(tokens.reset_cache)
        yield


@contextmanager
def _core_hushed() -> Iterator[None]:
    """Ray's core calls every Ray Data actor pool an error (ray#57733), straight to standard error.

    Only this variable stops it, and the core then says so there, as it starts.
    """
    standard_error = os.dup(2)
    try:
        with patch.dict(os.environ), Path(os.devnull).open("w") as nowhere:
            os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)


def _log_notice(notice: dict[str, Any], ignore_prefix: bool) -> None:
    """Ray tells of lost nodes and workers at length, in colour, and on standard output, where results go."""
    for text in notice["lines"]:
        if "will be retried" not in text:  # Said again and again for each task of a lost worker.
            _log.warning("ray: %s", textwrap.shorten(text, 200, placeholder=" ..."))


@contextmanager
def ray_session() -> Iterator[None]:
    """Be connected to Ray inside the block. A connection that the caller made is used and left open."""
    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        address = _address_to_join()
        if address is None:
            stack.enter_context(_private_settings())
        stack.enter_context(patch.object(worker, "print_to_stdstream", _log_notice))
        stack.callback(ray.shutdown)
        on_sigterm = signal.getsignal(signal.SIGTERM)
        try:
            with _core_hushed():
                ray.init(
                    address or "local",
                    labels=None if address else {_PRIVATE_LABEL: "true"},
                    _system_config=None if address else dict(_UNWATCHED),
                    include_dashboard=False,
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                )
        except Exception as error:  # Ray raises a bare one if its node is slow to start.
            action = f"join the Ray cluster at {address}" if address else "start Ray"
            raise ClusterError(f"cannot {action}: {error}") from error
        if callable(on_sigterm) and signal.getsignal(signal.SIGTERM) is not on_sigterm:  # Ray replaced it.
            signal.signal(signal.SIGTERM, on_sigterm)
        yield


def is_private() -> bool:
    """Whether the connected cluster is one that Limner started, which no node will join."""
    return any(_PRIVATE_LABEL in member["Labels"] for member in ray.nodes())


def on_this_node() -> dict[str, Any]:
    """Options for an actor that stays beside its caller, and uses the caller's CPUs."""
    return {"num_cpus": 0, "label_selector": {"ray.io/node-id": ray.get_runtime_context().get_node_id()}}


def is_on_loopback() -> bool:
    """Whether the connected cluster is confined to this machine."""
    return all(member["NodeManagerAddress"] in ("127.0.0.1", "::1") for member in ray.nodes())


def has_api_server() -> bool:
    """Whether the connected cluster runs Ray's API server. A private one does not."""
    key, namespace = ray_constants.DASHBOARD_ADDRESS, ray_constants.KV_NAMESPACE_DASHBOARD
    return internal_kv._internal_kv_exists(key, namespace=namespace)
