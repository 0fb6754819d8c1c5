"""The cluster that a command starts for itself listens on loopback, calls nobody and leaves nothing."""

import contextlib
import os
import signal
import subprocess
import time

import psutil
import pytest
from support import LIMNER, interruptible, limner, portrait

from limner.pipelines import status

# Loaded by every Python process of the cluster. It stops the call as well as recording it.
WATCHMAN = """
import sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        address = arguments if event == "socket.getaddrinfo" else arguments[1]
        if isinstance(address, tuple) and address[0] not in (None, "127.0.0.1", "::1", "localhost"):
            print(event, address[0], file=open({log!r}, "a"))
            raise OSError("blocked")

sys.addaudithook(watch)
print("watching", file=open({log!r}, "a"))
"""


@pytest.mark.parametrize(
    "arguments",
    [
        "run photos out",
        "train fcgan photos --out out --minutes 0.01 --batch-size 2 --generator paper --width 4",
    ],
    ids=["run", "train"],
)
def test_it_stays_on_this_machine(photos, tmp_path, arguments):
    for name in ("b.jpg", "c.jpg"):
        portrait().save(photos / name)
    log, home = tmp_path / "calls", tmp_path / "home"
    home.mkdir()
    (tmp_path / "sitecustomize.py").write_text(WATCHMAN.format(log=str(log)))
    python_path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": python_path, "HOME": str(home)}
    command = psutil.Popen([LIMNER, *arguments.split()], cwd=tmp_path, env=environment)
    processes, addresses = set(), set()
    while command.poll() is None:
        with contextlib.suppress(psutil.Error):
            for process in [command, *command.children(recursive=True)]:
                processes.add(process)
                addresses |= {connection.laddr.ip for connection in process.net_connections()}
        time.sleep(1)

    assert command.returncode == 0
    assert {address.removeprefix("::ffff:") for address in addresses} - {"::1"} == {"127.0.0.1"}
    calls = log.read_text().splitlines()
    assert set(calls) == {"watching"}
    assert len(calls) > 2
    assert list(home.iterdir()) == []
    _, alive = psutil.wait_procs(processes - {command}, timeout=20)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


def test_an_interrupted_run_carries_on(photos, tmp_path):
    for number in range(119):
        portrait().save(photos / f"{number}.jpg")
    arguments = ["run", photos, tmp_path / "out", "--tasks", "upscale"]
    command = subprocess.Popen(
        [LIMNER, *arguments], stderr=subprocess.PIPE, text=True, process_group=0, preexec_fn=interruptible
    )
    while command.poll() is None and len(list(tmp_path.glob("out/manifest/*.parquet"))) < 2:
        time.sleep(0.02)
    os.killpg(command.pid, signal.SIGINT)  # As Ctrl-C does.
    _, said = command.communicate(timeout=120)
    assert command.returncode == 1
    assert said.splitlines()[1:][-1] == "limner: interrupted; the same command carries on from here"
    assert "Traceback" not in said
    saved = status(tmp_path / "out").done
    assert 0 < saved < 120

    assert limner(*arguments).stdout.startswith(f"{120 - saved} photos in")
    assert len(list(tmp_path.glob("out/upscaled/*.jpg"))) == status(tmp_path / "out").done == 120
