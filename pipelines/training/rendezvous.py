"""Lets Ray Train's workers find each other without opening a port to the network."""

import os
import socket
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
import torch.distributed
from ray.train.torch import TorchConfig


def _join_group(meeting_place: str, rank: int, workers: int, backend: str) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = socket.if_indextoname(1)
    torch.distributed.init_process_group(backend, meeting_place, rank=rank, world_size=workers)


class _FileBackend(TorchConfig().backend_cls):  # type: ignore[misc]
    def on_start(self, worker_group: Any, backend_config: TorchConfig) -> None:
        # torch removes the file when the group ends. A restarted group must not find the old one.
        place = (Path(tempfile.gettempdir()) / f"limner-rendezvous-{uuid.uuid4().hex}").as_uri()
        workers = len(worker_group)
        backend = "nccl" if worker_group.get_resources_per_worker().get("GPU") else "gloo"
        joins = [
            worker_group.execute_single_async(rank, _join_group, place, rank, workers, backend)
            for rank in range(workers)
        ]
        ray.get(joins)


@dataclass
class LoopbackTorchConfig(TorchConfig):
    """For workers on one machine. torch's usual rendezvous listens on every interface."""

    @property
    def backend_cls(self) -> type:
        return _FileBackend
