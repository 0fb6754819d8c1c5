"""Gets a pool the nodes that it needs, from the cluster's autoscaler if it has one.

Ray does not tell a driver what its autoscaler could add. So the driver asks, and watches what happens.
"""

import json
import logging
import time
from collections.abc import Callable
from typing import NamedTuple

import ray
from ray._private.ray_constants import DEBUG_AUTOSCALING_STATUS
from ray.autoscaler.v2.utils import is_autoscaler_v2
from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply  # type: ignore[attr-defined]
from ray.experimental import internal_kv
from ray.util.placement_group import placement_group, remove_placement_group

from .errors import Bundles, ClusterError, NoRoomError
from .pool import Nodes, Pool, rooms_of
from .session import is_private

_QUIET_SECONDS = 45  # With no node on its way. An autoscaler looks at the demand every five.
_MOST_MINUTES = 30

_log = logging.getLogger(__name__)


class _Outlook(NamedTuple):
    is_growing: bool
    is_refused: bool = False
    trouble: str = ""  # Why the cloud gave no node, such as a lack of spot capacity.


def _outlook(request_id: str) -> _Outlook:
    if not is_autoscaler_v2(fetch_from_server=True):  # `ray start` runs the first one, which says less.
        status = json.loads(internal_kv._internal_kv_get(DEBUG_AUTOSCALING_STATUS) or "{}")
        report = status.get("autoscaler_report", {})
        return _Outlook(bool(report.get("pending_launches") or report.get("pending_nodes")))
    reply = internal_kv.internal_kv_get_gcs_client().get_cluster_status(timeout_s=60)
    state = GetClusterStatusReply.FromString(reply).autoscaling_state
    failed = sorted(state.failed_instance_requests, key=lambda request: request.failed_ts)
    return _Outlook(
        bool(state.pending_instance_requests or state.pending_instances),
        any(request_id in request.details for request in state.infeasible_gang_resource_requests),
        failed[-1].reason if failed else "",
    )


def _ask_for(bundles: Bundles, has_come: Callable[[], bool]) -> str | None:
    """Keeps up the demand until it `has_come`, or else gives the reason to stop waiting."""
    request, is_announced = placement_group(bundles), False
    started = last_sign = time.monotonic()
    try:
        while not has_come():
            outlook, now = _outlook(request.id.hex()), time.monotonic()
            if outlook.is_refused and not outlook.is_growing:
                return "its autoscaler cannot add enough"
            if outlook.is_growing or outlook.trouble:
                last_sign = now
                if not is_announced:
                    _log.warning("waiting for the cluster to add nodes")
                    is_announced = True
            if now - last_sign > _QUIET_SECONDS:
                return "no node is on its way"
            if now - started > 60 * _MOST_MINUTES:
                return f"too few nodes came in {_MOST_MINUTES} minutes. {outlook.trouble}".strip(". ")
            time.sleep(0.5)
        return None
    finally:
        remove_placement_group(request)


def ask_for_a_gpu() -> None:
    """If the cluster has none but can add one. Otherwise a head's few CPUs would be given all the work."""

    def has_gpu() -> bool:
        return bool(rooms_of(ray.nodes(), gpus=True))

    # Only the second autoscaler says no at once.
    if not has_gpu() and not is_private() and is_autoscaler_v2(fetch_from_server=True):
        _ask_for([{"CPU": 1, "GPU": 1}], has_gpu)


def make_room(size: Callable[[Nodes], Pool]) -> Pool:
    """The pool that `size` gives, once the cluster has the nodes for it."""

    def lack() -> Bundles:
        try:
            size(ray.nodes())
        except NoRoomError as error:
            return error.bundles
        return []

    while True:
        try:
            return size(ray.nodes())
        except NoRoomError as error:
            if is_private():
                raise
            asked = error.bundles
            # The first node may change what is lacking: only then is the shape of a worker known.
            if reason := _ask_for(asked, lambda: lack() != asked):  # noqa: B023
                raise ClusterError(f"{error}, and {reason}") from error
