"""Joins the Ray cluster that this process was started in, or starts a private one."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import ray
from ray._private import node, ray_constants, services
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

from .errors import ClusterError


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
    ):
        tokens = AuthenticationTokenLoader.instance()
        tokens.reset_cache()
        afterwards.callback(tokens.reset_cache)
        yield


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
        stack.callback(ray.shutdown)
        try:
            ray.init(
                address or "local", include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR
            )
        except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
            action = f"join the Ray cluster at {address}" if address else "start Ray"
            raise ClusterError(f"cannot {action}: {error}") from error
        yield


def is_on_loopback() -> bool:
    """Whether the connected cluster is confined to this machine."""
    return all(member["NodeManagerAddress"] in ("127.0.0.1", "::1") for member in ray.nodes())
