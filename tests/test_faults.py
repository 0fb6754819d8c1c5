"""What goes wrong during a run, on real Ray and a real S3 API."""

import os
import random
import re
import signal
import subprocess
import threading
import time
from collections import Counter

import pytest
from support import LIMNER, astronaut, interruptible, limner, pictures, portrait, rows, saved
from unreliable_s3 import UnreliableS3

from limner.cluster import s3 as s3_module
from limner.cluster.folder import FolderStore
from limner.cluster.storage import is_leftover, open_store
from limner.pipelines import Limits, LimnerError, job, preview, run

KILLS = int(os.environ.get("LIMNER_TEST_KILLS", 2))


@pytest.fixture(scope="module")
def proxy(s3_endpoint, s3_client):
    server = UnreliableS3(s3_endpoint)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", server.url)
        yield server
    server.shutdown()


@pytest.fixture(scope="module", autouse=True)
def cluster_behind_proxy(proxy, request):
    request.getfixturevalue("cluster")


@pytest.fixture(autouse=True)
def mended(proxy):
    yield
    proxy.fault = lambda method, path: None


def filled(location, count):
    store = open_store(location)
    for number in range(count):
        photo = (portrait(), astronaut())[number % 2].resize((90 + number, 105 + number))
        store.write(f"{number % 3}/{number}.jpg", saved(photo, "JPEG"))
    return location


@pytest.fixture(scope="module")
def undisturbed(cluster_behind_proxy, tmp_path_factory):
    """A source, its pictures, and the seconds from the first result to the last."""
    folder, times = tmp_path_factory.mktemp("undisturbed"), []
    source = filled(folder / "photos", 24)
    run(source, folder / "out", on_progress=lambda _: times.append(time.monotonic()))
    return source, pictures(folder / "out"), times[-1] - times[1]


def started(source, dest, until):
    """The command, once a file has appeared in the folder `until`."""
    process = subprocess.Popen(
        [LIMNER, "run", source, dest], stderr=subprocess.PIPE, text=True, preexec_fn=interruptible
    )
    store = open_store(dest)
    while not next(store.walk(until), None):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)
    return process


def check_resumes(source, dest, expected):
    recorded, present = rows(dest), pictures(dest)
    for key, data in present.items():
        assert is_leftover(key) or key.startswith(".limner/") or data == expected[key]
    assert {key for row in recorded.values() for key in row.files()} <= present.keys()
    assert run(source, dest).up_to_date >= len(recorded)
    assert pictures(dest) == expected


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_killed_run_resumes_to_the_same_files(undisturbed, seed, tmp_path, s3):
    (source, expected, seconds), chance = undisturbed, random.Random(seed)
    dest = s3 if seed % 2 else tmp_path
    process = started(source, dest, ".limner/claims" if seed % 5 == 4 else ".limner/journal")
    time.sleep(chance.uniform(0, seconds))
    process.kill()
    process.communicate()
    check_resumes(source, dest, expected)


def test_a_second_run_is_refused_and_ctrl_c_leaves_what_resumes(undisturbed, proxy, s3, tmp_path):
    source, expected, released = filled(s3, 24), undisturbed[1], threading.Event()
    proxy.fault = lambda method, path: path.endswith("/8.jpg") and released.wait(600)  # So it cannot finish.
    process = started(source, tmp_path, ".limner/claims")
    with pytest.raises(LimnerError, match=f"another run is using {tmp_path}: process {process.pid} on "):
        run(source, tmp_path)
    while process.poll() is None and not (tmp_path / "sketches").exists():
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1].endswith("the same command carries on from here\n")
    released.set()
    assert process.returncode == 1
    assert not list((tmp_path / ".limner/claims").iterdir())
    check_resumes(source, tmp_path, expected)


def test_a_full_disk_ends_the_run_and_more_room_finishes_it(undisturbed, tmp_path):
    source, expected, _ = undisturbed
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=700k", "tmpfs", tmp_path]).returncode:
        pytest.skip("needs the right to mount a small disk")
    try:
        finished = limner("run", source, tmp_path)
        assert finished.returncode == 1
        assert finished.stderr.endswith("No space left on device\n")
        subprocess.run(["mount", "-o", "remount,size=50m", tmp_path], check=True)
        check_resumes(source, tmp_path, expected)
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.parametrize("harm", ["kills", "hangs"])
def test_a_photo_that_stops_its_worker_fails_alone_and_once(photos, tmp_path, monkeypatch, harm):
    class Harmful(FolderStore):
        def read(self, key):
            if key == "bad.jpg":  # The pattern never ends, and holds the GIL as a stuck decoder may.
                os._exit(1) if harm == "kills" else re.match("(a+)+b", "a" * 99)
            return super().read(key)

    (photos / "bad.jpg").write_bytes(b"x")  # Small, so it shares a shard with the next photo.
    monkeypatch.setattr(job, "open_store", Harmful)
    options = {"tasks": "upscale", "limits": Limits(stall_seconds=5)}
    summary = run(photos, tmp_path / "out", **options)
    assert (summary.done, summary.failed) == (1, 1)
    assert "its worker died" in rows(tmp_path / "out")["bad.jpg"].reason
    assert list(pictures(tmp_path / "out")) == ["upscaled/grace.jpg"]
    assert preview(photos, tmp_path / "out", **options).failed_before == 1


@pytest.mark.s3
def test_throttling_and_a_brief_outage_are_outlasted(proxy, s3):
    source, seen = filled(f"{s3}/photos", 3), Counter()

    def fault(method, path):
        seen[method, path] += 1
        faults = ["cut", "throttle", "drop", "drop"] if method == "GET" else ["drop"] * 2 + ["throttle"] * 2
        return faults[seen[method, path] - 1] if path.endswith(".jpg") and seen[method, path] <= 4 else None

    proxy.fault = fault
    assert run(source, f"{s3}/out", tasks="upscale").upscaled == 3
    assert {count for (method, path), count in seen.items() if "/upscaled/" in path} == {5}


@pytest.mark.s3
def test_a_long_outage_ends_the_run_with_no_failed_rows(proxy, s3, monkeypatch):
    monkeypatch.setattr(s3_module, "OUTAGE_SECONDS", 2)
    source = filled(f"{s3}/photos", 3)

    def unplug_at_first_output(method, path):
        if "/upscaled/" in path:
            proxy.fault = lambda method, path: "drop"
            return "drop"

    proxy.fault = unplug_at_first_output
    with pytest.raises(LimnerError, match=r"^the run stopped: cannot \w+ s3://"):
        run(source, f"{s3}/out", tasks="upscale")
    proxy.fault = lambda method, path: None
    time.sleep(10)  # The longest that a worker which outlived the run would wait before it tried again.
    assert rows(f"{s3}/out") == {}


@pytest.mark.s3
def test_a_source_that_denies_every_read_ends_the_run(proxy, s3):
    source = filled(f"{s3}/photos", 20)
    proxy.fault = lambda method, path: "deny" if path.endswith(".jpg") else None
    with pytest.raises(LimnerError, match=r"cannot be read: .*AccessDenied"):
        run(source, f"{s3}/out", tasks="upscale")
    assert preview(source, f"{s3}/out").photos == 20
