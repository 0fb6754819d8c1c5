"""Jobs on Ray's fake autoscaling cluster, whose "cloud" starts real nodes on this machine."""

import json
import sys
from contextlib import contextmanager

from PIL import Image
from ray.autoscaler._private.fake_multi_node.node_provider import (
    FAKE_HEAD_NODE_ID,
    FAKE_HEAD_NODE_TYPE,
    FakeMultiNodeProvider,
)
from started_cluster import StartedCluster

from limner.pipelines import status

# The real job, on a source that notes who reads it, and is slow until four GPUs have been seen.
NOTING_JOB = """
import os, pathlib, sys, time

import ray

from limner.cluster.folder import FolderStore
from limner.pipelines import job

photos, out, notes = map(pathlib.Path, sys.argv[1:])
driver = os.getpid()

class Noting(FolderStore):
    def read(self, key):
        if os.getpid() != driver:
            node = ray.get_runtime_context().get_node_id()
            (notes / f"{node} {os.environ['CUDA_VISIBLE_DEVICES']}").touch()
            deadline = time.monotonic() + 6
            while len(list(notes.iterdir())) < 4 and time.monotonic() < deadline:
                time.sleep(0.2)
        return super().read(key)

job.open_store = Noting
job.run(photos, out, tasks="upscale")
"""
NOTHING_TO_SET_UP = {"auth": {}, "file_mounts": {}, "cluster_synced_files": []} | {
    f"{kind}_commands": []
    for kind in "initialization setup head_setup worker_setup head_start_ray worker_start_ray".split()
}


@contextmanager
def autoscaling(head_cpus, worker, most, **environment):
    with StartedCluster(RAY_FAKE_CLUSTER="1", **environment) as cluster:
        worker = worker | {"object_store_memory": 2**27}
        config = {
            "cluster_name": "fake",
            "max_workers": most,
            "provider": {
                # Under its own name it needs a file of defaults that Ray's wheel leaves out.
                "type": "external",
                "module": f"{FakeMultiNodeProvider.__module__}.FakeMultiNodeProvider",
                "gcs_address": cluster.address,
                "use_node_id_as_ip": True,
                "disable_node_updaters": True,
                "disable_launch_config_check": True,
            },
            "head_node_type": FAKE_HEAD_NODE_TYPE,
            "available_node_types": {
                FAKE_HEAD_NODE_TYPE: {"resources": {"CPU": head_cpus}, "node_config": {}, "max_workers": 0},
                "worker": {"resources": worker, "node_config": {}, "min_workers": 0, "max_workers": most},
            },
            "idle_timeout_minutes": 60,
        }
        (path := cluster.folder / "config.json").write_text(json.dumps(NOTHING_TO_SET_UP | config))
        options = f"--num-cpus={head_cpus}", "--num-gpus=0", f"--autoscaling-config={path}"
        cluster.start_head(*options, RAY_CLOUD_INSTANCE_ID=FAKE_HEAD_NODE_ID)
        yield cluster


def test_a_job_with_no_workers_brings_them_up(photos, tmp_path):
    with autoscaling(0, {"CPU": 1}, most=1) as cluster:
        job = cluster.submit("limner", "run", photos, tmp_path / "out")
        assert job.wait() == ("SUCCEEDED", 0), job.log()
    assert status(tmp_path / "out").sketches == 1


def test_the_pool_grows_to_every_gpu_that_the_cluster_can_add(tmp_path):
    """The GPUs are only declared. The head has a CPU, which must not be settled for."""
    folders = photos, out, notes = [tmp_path / name for name in ("photos", "out", "notes")]
    for folder in folders:
        folder.mkdir()
    for number in range(600):
        Image.new("L", (8, 8)).save(photos / f"{number}.png")
    (script := tmp_path / "noting.py").write_text(NOTING_JOB)

    with autoscaling(1, {"CPU": 1, "GPU": 2}, most=2, RAY_enable_autoscaler_v2="1") as cluster:
        job = cluster.submit(sys.executable, script, *folders)
        assert job.wait() == ("SUCCEEDED", 0), job.log()
        too_many = cluster.submit("limner", "run", photos, tmp_path / "other", "--workers", "5")
        assert too_many.wait() == ("FAILED", 1)
        assert too_many.log()[-1].endswith("1 GPU, not 5, and its autoscaler cannot add enough")

    readers = [path.name.split(" ") for path in notes.iterdir()]
    assert len({node for node, _ in readers} - {FAKE_HEAD_NODE_ID}) == 2
    assert sorted(gpu for _, gpu in readers) == ["0", "0", "1", "1"]
    assert status(out).done == 600
