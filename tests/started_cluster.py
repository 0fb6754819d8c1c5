"""A cluster as `ray start` makes one: a head and nodes of their own, all on loopback and calling nobody."""

import contextlib
import json
import os
import random
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

BIN = Path(sys.executable).parent
PATIENCE = 600
# The setting that keeps Ray on loopback also makes its command refuse to start a second node.
RAY_ON_LOOPBACK = """
from ray._private import ray_constants, services
from ray.scripts.scripts import main

ray_constants.ENABLE_RAY_CLUSTER = True
services.get_node_ip_address = lambda address=None: "127.0.0.1"
main()
"""


# Below the range that the kernel hands out, or one of Ray's own sockets could take a port before its owner.
_PORTS = iter(random.SystemRandom().sample(range(20_000, 32_000), 2000))


def free_port():
    for port in _PORTS:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.5)
    return found


class StartedCluster:
    """Nodes are ended by process id, because `ray stop` would end every cluster on the machine."""

    def __init__(self, **environment):
        self.folder = Path(tempfile.mkdtemp())  # pytest's are too long for Ray's sockets.
        self.address, self.url = f"127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
        self._nodes, self._metrics_port = {}, free_port()
        # Without this file in its home, a head asks the cloud metadata addresses who it is.
        (self.folder / "ray_bootstrap_config.yaml").write_text("{}")
        self.environment = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"} | {
            "HOME": str(self.folder),
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
            "RAY_enable_worker_prestart": "0",
            "RAY_metrics_report_interval_ms": "2000",
            "RAY_JOB_STOP_WAIT_TIME_S": str(PATIENCE),
            "AUTOSCALER_UPDATE_INTERVAL_S": "1",
            **environment,
        }

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for name in reversed(list(self._nodes)):
            self.kill(name)
        shutil.rmtree(self.folder, ignore_errors=True)

    def start_head(self, *options, **environment):
        ports = {
            "port": self.address.rpartition(":")[2],
            "dashboard-port": self.url.rpartition(":")[2],
            "ray-client-server-port": free_port(),
            "metrics-export-port": self._metrics_port,
        }
        ports = [f"--{name}={port}" for name, port in ports.items()]
        self._start("head", ["--head", f"--temp-dir={self.folder}/ray", *ports, *options], [], environment)
        until(self._answers)

    def _answers(self):
        with contextlib.suppress(OSError):
            return self.get("/api/version")

    def start_node(self, name, *options, under=(), **environment):
        self._start(name, [f"--address={self.address}", *options], under, environment)

    def _start(self, name, options, under, environment, tries=2):
        log = self.folder / f"{name}.log"
        command = [*under, sys.executable, "-uc", RAY_ON_LOOPBACK, "start", "--block", *options]
        command += [f"--object-store-memory={2**27}"]
        command += [
            f"--dashboard-agent-listen-port={free_port()}",
            "--min-worker-port=0",
            "--max-worker-port=0",
        ]
        with log.open("w") as file:
            node = self._nodes[name] = psutil.Popen(
                command, env=self.environment | environment, stdout=file, stderr=file, cwd=self.folder
            )
        until(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None)
        if node.poll() is not None:
            raylets = "".join(
                path.read_text() for path in self.folder.glob("ray/session_latest/logs/raylet*.err")
            )
            # A raylet gives its agent only 15 s to start (ray#65983).
            assert tries > 1 and "Timed out waiting for file" in raylets, log.read_text() + raylets
            self._start(name, options, under, environment, tries - 1)

    def kill(self, name):
        """At once, as a lost machine goes."""
        node = self._nodes.pop(name)
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in [node, *node.children(recursive=True)]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
        node.wait()

    def ray(self, *arguments):
        environment = self.environment | {"RAY_ADDRESS": self.url}
        finished = subprocess.run(
            [BIN / "ray", *map(str, arguments)],
            env=environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert finished.returncode == 0, finished.stdout + finished.stderr

    def get(self, path, url=None):
        headers = {"Authorization": f"Bearer {self.environment['RAY_AUTH_TOKEN']}"}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(urllib.request.Request((url or self.url) + path, headers=headers)) as reply:
            return reply.read().decode()

    def counted(self, name, **labels):
        """The values of a metric that the head's node exports."""
        families = text_string_to_metric_families(
            self.get("/metrics", f"http://127.0.0.1:{self._metrics_port}")
        )
        samples = (one for family in families for one in family.samples)
        return [one.value for one in samples if one.name == name and labels.items() <= one.labels.items()]

    def submit(self, *command, options=()):
        name = secrets.token_hex(4)
        self.ray("job", "submit", "--no-wait", "--submission-id", name, *options, "--", *command)
        return Job(self, name)


class Job:
    def __init__(self, cluster, name):
        self._cluster, self.name = cluster, name

    def outcome(self):
        """Its status and exit code, once it has ended."""
        info = json.loads(self._cluster.get(f"/api/jobs/{self.name}"))
        return (
            None if info["status"] in ("PENDING", "RUNNING") else (info["status"], info["driver_exit_code"])
        )

    def wait(self):
        return until(self.outcome)

    def reach(self, condition):
        until(lambda: condition() or self.outcome())
        assert condition(), self.log()

    def log(self):
        """The command's own lines."""
        lines = json.loads(self._cluster.get(f"/api/jobs/{self.name}/logs"))["logs"].splitlines()
        start = next(at for at, line in enumerate(lines) if line.startswith("Running entrypoint"))
        return lines[start + 1 :]
