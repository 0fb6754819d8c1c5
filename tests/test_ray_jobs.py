"""`ray job submit` on a head with no CPUs and two worker nodes, which share nothing but S3."""

import re
import subprocess
import threading
from collections import defaultdict

import boto3
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from started_cluster import PATIENCE, StartedCluster, until
from support import astronaut, files, portrait, saved
from werkzeug.serving import make_server

from limner.cluster.storage import write_file
from limner.models.weights.format import describe
from limner.pipelines import status

SECRET = "a-secret-that-no-log-may-hold"
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
HAS_OWN_MOUNTS = subprocess.run(["sh", "-c", " ".join([*OWN_MOUNTS, "true"])]).returncode == 0


class WatchedS3:
    """moto, which tells nodes apart by their access keys, and can keep their shards from finishing."""

    def __init__(self):
        self._moto, self.released = DomainDispatcherApplication(create_backend_app), threading.Event()
        self.hold_after(None)

    def hold_after(self, shards):
        self.calls, self.held, self._shards = defaultdict(list), set(), shards
        self.released.clear()

    def __call__(self, request, respond):
        node = re.search(r"Credential=(\w+)", request["HTTP_AUTHORIZATION"])[1]
        self.calls[node].append(call := f"{request['REQUEST_METHOD']} {request['PATH_INFO']}")
        if (
            self._shards is not None
            and node in ("one", "two")
            and re.match(r"PUT .*/manifest/\w+\.parquet", call)
        ):
            self._shards -= 1
            if self._shards < 0:
                self.held.add(node)
                self.released.wait(PATIENCE)
        return self._moto(request, respond)

    def nodes_that(self, pattern):
        return {node for node, calls in self.calls.items() if any(re.match(pattern, one) for one in calls)}


@pytest.fixture(scope="module")
def watched():
    server = make_server("127.0.0.1", 0, watched := WatchedS3(), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.port}")
        boto3.Session().client("s3").create_bucket(Bucket="jobs")
        yield watched
    server.shutdown()


@pytest.fixture(scope="module")
def nodes(watched):
    with StartedCluster(AWS_SECRET_ACCESS_KEY=SECRET, RAY_enable_autoscaler_v2="1") as cluster:
        cluster.start_head("--num-cpus=0", "--num-gpus=0", AWS_ACCESS_KEY_ID="head")
        (cluster.folder / "disk").mkdir()
        apart = (
            [*OWN_MOUNTS, "sh", "-c", 'mount -t tmpfs none disk && exec "$@"', "-"] if HAS_OWN_MOUNTS else []
        )
        for name in ("one", "two"):
            cluster.start_node(name, "--num-cpus=1", "--num-gpus=0", under=apart, AWS_ACCESS_KEY_ID=name)
        yield cluster


@pytest.fixture
def place(watched, request):
    """A prefix with twelve small photos."""
    watched.hold_after(None)
    prefix, photo = f"s3://jobs/{request.node.originalname}", saved(portrait(), "JPEG")
    for number in range(12):
        write_file(f"{prefix}/photos/{number}.jpg", photo)
    yield prefix
    watched.released.set()


def test_a_request_that_cannot_be_met_fails_the_job(nodes, place):
    job = nodes.submit("limner", "run", f"{place}/photos", f"{place}/out", "--gpu-share", "0.5")
    assert job.wait() == ("FAILED", 1)
    assert job.log()[-1] == "limner: the Ray cluster has no GPU to give, and its autoscaler cannot add enough"


@pytest.mark.skipif(not HAS_OWN_MOUNTS, reason="needs a mount namespace, to give nodes disks of their own")
def test_a_folder_of_the_heads_own_is_refused(nodes, watched, place):
    job = nodes.submit("limner", "run", f"{place}/photos", out := nodes.folder / "disk/out")
    assert job.wait() == ("FAILED", 1)
    assert job.log()[-1].startswith(f"limner: the node 127.0.0.1 cannot see {out}; on a cluster, use S3")
    assert not watched.nodes_that("GET") & {"one", "two"}


def test_a_training_spans_both_nodes(nodes, watched, place):
    write_file(f"{place}/photos/other.png", saved(astronaut()))
    options = "--workers 2 --steps 2 --batch-size 2 --generator paper --width 4".split()
    job = nodes.submit("limner", "train", "fcgan", f"{place}/photos", "--out", f"{place}/out", *options)
    assert job.wait() == ("SUCCEEDED", 0), job.log()
    assert [line.split()[0] for line in job.log()] == ["step", "step", "Use"]
    assert watched.nodes_that("GET .*/photos/") >= {"one", "two"}
    assert describe(files(f"{place}/out")["weights.safetensors"], "paper-generator")["training"]["steps"] == 2


def test_a_bank_is_built_and_reaches_the_workers(nodes, place, studio, vgg_file):
    for part in ("photos", "sketches"):
        write_file(f"{place}/studio/{part}/0.png", (studio / part / "0.png").read_bytes())
    pairs, bank = [f"{place}/studio/photos", f"{place}/studio/sketches"], nodes.folder / "disk/bank"
    job = nodes.submit("limner", "bank", "build", *pairs, bank, "--aligned", "--vgg", vgg_file)
    assert job.wait() == ("SUCCEEDED", 0), job.log()
    options = "--aligned --tasks sketch --engine pcf --evaluations 1".split()
    job = nodes.submit("limner", "run", pairs[0], f"{place}/out", "--bank", bank, *options)
    assert job.wait() == ("SUCCEEDED", 0), job.log()
    assert status(f"{place}/out").sketches == 1


def test_a_stopped_job_resumes(nodes, watched, place):
    write_file(f"{place}/photos/spoilt.jpg", b"spoilt")
    command = ["limner", "run", f"{place}/photos", f"{place}/out", "--tasks", "upscale", "--workers", "1"]
    watched.hold_after(1)
    job = nodes.submit(*command)
    job.reach(lambda: watched.held)
    nodes.ray("job", "stop", job.name)
    assert job.wait()[0] == "STOPPED"
    assert "limner: interrupted; the same command carries on from here" in job.log()
    assert 0 < status(f"{place}/out").done < 12

    watched.released.set()
    job = nodes.submit(*command)
    assert job.wait() == ("FAILED", 3), job.log()
    assert any("already up to date" in line for line in job.log())
    assert (status(f"{place}/out").done, status(f"{place}/out").failed) == (12, 1)
    until(lambda: 1 in nodes.counted("ray_limner_photos_total", status="failed"))


def test_a_job_outlives_a_node(nodes, watched, place):
    """Last, because the node stays dead."""
    watched.hold_after(0)
    job = nodes.submit("limner", "run", f"{place}/photos", f"{place}/out")
    job.reach(lambda: len(watched.held) == 2)
    assert watched.nodes_that("PUT .*/upscaled/") == {"one", "two"}
    nodes.kill("one")
    watched.released.set()

    assert job.wait() == ("SUCCEEDED", 0), job.log()
    made = files(f"{place}/out")
    assert {f"upscaled/{n}.jpg" for n in range(12)} | {f"sketches/{n}.jpg.0.png" for n in range(12)} < {*made}
    assert status(f"{place}/out").done == 12
    readable = r"\d+/12 photos, .*|ray: .{1,200}|12 photos in .*|  \w+ +\d+"
    assert all(re.fullmatch(readable, line) for line in job.log()), job.log()

    logs = [
        path.read_bytes() for path in nodes.folder.glob("ray/session_latest/logs/**/*.*") if path.is_file()
    ]
    assert any(job.name.encode() in data for data in logs)
    assert not any(SECRET.encode() in data for data in [*logs, *made.values()])

    until(lambda: 12 in nodes.counted("ray_limner_photos_total", status="done"))
    assert nodes.counted("ray_limner_stage_seconds_total", stage="find")[0] > 0
