"""The whole job, on real Ray."""

import contextlib
import json
import os
import pty
import subprocess

import pyarrow.parquet as pq
import pytest
from support import (
    LIMNER,
    astronaut,
    files,
    limner,
    no_face,
    opened,
    pair,
    pictures,
    portrait,
    psnr,
    rows,
    saved,
)

from limner.cluster.storage import open_store
from limner.pipelines import Selection, manifest, preview, run, status

pytestmark = pytest.mark.usefixtures("cluster")

ARCHIVE = {
    "1950s/grace.jpg": saved(portrait(), "JPEG"),
    "1950s/grace.png": saved(portrait().convert("L")),
    "照片/two 'of' #100%.JPEG": saved(pair(), "JPEG"),
    "shuttle.png": saved(no_face()),
    "cut.jpg": saved(portrait(), "JPEG")[:2000],
    "camera.cr2": b"raw",
    "notes.txt": b"not a photo",
}


def filled(location):
    store = open_store(location)
    for key, data in ARCHIVE.items():
        store.write(key, data)
    return location


@pytest.fixture(scope="module")
def first_run(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    source, dest = filled(folder / "archive"), folder / "out"
    return source, dest, limner("run", source, dest)


def test_outputs_mirror_the_source_which_is_unchanged(first_run):
    source, dest, _ = first_run
    made = {key: opened(data) for key, data in pictures(dest).items()}
    assert {key: (image.format, image.mode, image.size) for key, image in made.items()} == {
        "upscaled/1950s/grace.jpg": ("JPEG", "RGB", (688, 800)),
        "upscaled/1950s/grace.png": ("PNG", "L", (688, 800)),
        "upscaled/照片/two 'of' #100%.JPEG": ("JPEG", "RGB", (2240, 1600)),
        "upscaled/shuttle.png": ("PNG", "RGB", (560, 1000)),
        "sketches/1950s/grace.jpg.0.png": ("PNG", "L", (200, 250)),
        "sketches/1950s/grace.png.0.png": ("PNG", "L", (200, 250)),
        "sketches/照片/two 'of' #100%.JPEG.0.png": ("PNG", "L", (200, 250)),
        "sketches/照片/two 'of' #100%.JPEG.1.png": ("PNG", "L", (200, 250)),
    }
    assert files(source) == ARCHIVE


def test_the_job_gives_the_processors_pictures(first_run, processor):
    _, dest, _ = first_run
    made, expected = pictures(dest), processor.process(ARCHIVE["1950s/grace.png"])
    assert psnr(opened(made["upscaled/1950s/grace.png"]), expected.upscaled) > 50
    assert psnr(opened(made["sketches/1950s/grace.png.0.png"]), expected.sketches[0]) > 40


def test_failures_are_named_and_ray_is_not_heard(first_run):
    _, _, finished = first_run
    assert finished.returncode == 3
    assert "cut.jpg: cannot be decoded" in finished.stdout
    assert "camera.cr2: .cr2 files are not supported" in finished.stdout
    lines = finished.stderr.splitlines()
    assert all("/6 photos, " in line for line in lines), finished.stderr
    assert lines[-1].startswith("6/6 photos, 2 failed, ")


def test_status_and_the_manifest_account_for_every_photo(first_run):
    source, dest, _ = first_run
    counts = json.loads(limner("status", dest, "--json").stdout)
    assert [counts[name] for name in ("photos", "done", "failed", "no_face", "sketches")] == [6, 4, 2, 1, 4]
    table = {row["name"]: row for row in pq.read_table(dest / "manifest").to_pylist()}
    row = table["照片/two 'of' #100%.JPEG"]
    assert (row["source"], row["width"], row["height"]) == (f"{source}/{row['name']}", 560, 400)
    assert [face["box"][0] > 216 for face in row["faces"]] == [True, False]
    assert min(row["seconds"].values()) > 0
    listed = {key for row in table.values() for key in [*row["sketches"], row["upscaled"]] if key}
    assert listed == set(pictures(dest))


@pytest.mark.s3
def test_s3_to_s3_gives_the_same_files(first_run, s3):
    _, dest, _ = first_run
    summary = run(filled(f"{s3}/archive"), f"{s3}/out")
    assert (summary.done, summary.failed, summary.ignored) == (4, 2, 1)
    assert pictures(f"{s3}/out") == pictures(dest)
    assert status(f"{s3}/out") == status(dest)


def test_one_photo_is_a_source(location, tmp_path):
    filled(location)
    assert run(f"{location}/1950s/grace.jpg", tmp_path / "out", tasks=["sketch"]).done == 1
    assert list(pictures(tmp_path / "out")) == ["sketches/grace.jpg.0.png"]


def test_a_rerun_does_only_what_is_left(photos):
    dest = photos / "out"  # Inside the source, so its own results must not be read back.
    pair().save(photos / "two.png")
    astronaut().save(photos / "spoilt.png")
    run(photos, dest, tasks="upscale")
    enlargement = dest / "upscaled/grace.jpg"
    written = enlargement.stat().st_mtime_ns

    assert run(photos, dest).sketches == 4
    assert enlargement.stat().st_mtime_ns == written
    nothing = run(photos, dest)
    assert (nothing.photos, nothing.up_to_date) == (0, 3)

    portrait().save(photos / "two.png")
    (photos / "spoilt.png").write_bytes(b"spoilt")
    enlargement.unlink()
    last = run(photos, dest)
    assert (last.done, last.failed) == (2, 1)
    assert enlargement.exists()
    assert not (dest / "sketches/two.png.1.png").exists()
    # What was made from a photo that has since gone bad may be its last good copy.
    assert (dest / rows(dest)["spoilt.png"].upscaled).exists()


def test_odd_files_fail_alone(photos, tmp_path):
    portrait().save(photos / os.fsdecode(b"caf\xe9.jpg"))
    portrait().save(photos / f"{'n' * 250}.jpg")
    (photos / "gone.jpg").symlink_to(tmp_path / "nowhere")
    (photos / "empty.jpg").touch()
    run(photos, tmp_path / "out")
    reasons = {name[:12]: row.reason for name, row in rows(tmp_path / "out").items()}
    assert reasons.pop("gone.jpg").endswith("No such file or directory")
    assert reasons.pop("n" * 12).endswith("File name too long")
    assert reasons == {"caf%E9.jpg": None, "grace.jpg": None, "empty.jpg": "the file is empty"}
    for path in photos.iterdir():
        if path.name != "grace.jpg":
            path.unlink()
    run(photos, tmp_path / "out")
    assert "empty.jpg" not in rows(tmp_path / "out")
    assert "caf%E9.jpg" in rows(tmp_path / "out")


def test_an_unreadable_photo_waits_for_a_change_but_an_io_error_does_not(photos, tmp_path):
    dest = tmp_path / "out"
    (photos / "cut.jpg").write_bytes(ARCHIVE["cut.jpg"])
    (photos / "link.jpg").symlink_to(tmp_path / "nowhere")

    def planned(**options):
        return [one.name for one in preview(photos, dest, **options).planned]

    assert run(photos, dest).failed == 2
    assert planned() == planned(format="png", selection=Selection(exclude="grace.jpg")) == ["link.jpg"]
    assert planned(selection=Selection(retry_failed=True)) == ["cut.jpg", "link.jpg"]
    (photos / "link.jpg").unlink()
    finished = limner("run", photos, dest, "--json")
    assert (finished.returncode, json.loads(finished.stdout)["failed_before"]) == (0, 1)
    assert "cut.jpg: cannot be decoded" in limner("status", dest, "--all").stdout
    portrait().save(photos / "cut.jpg")
    assert planned() == ["cut.jpg"]


def test_files_that_limner_did_not_write_are_never_touched(photos, tmp_path):
    dest = tmp_path / "out"
    pair().save(photos / "two.png")
    portrait().save(photos / "unrecorded.png")
    run(photos, dest)
    mine = {
        "upscaled/grace.jpg": b"retouched",
        "sketches/two.png.1.png": b"kept",
        "upscaled/new.jpg": b"mine",
    }
    for key, data in mine.items():
        (dest / key).write_bytes(data)
    assert preview(photos, dest).photos == 0
    kept = [row for name, row in rows(dest).items() if name != "unrecorded.png"]
    for part in (dest / "manifest").iterdir():
        part.unlink()
    manifest.append(open_store(dest), manifest.to_table(kept))
    for name in ("grace.jpg", "two.png", "new.jpg"):
        astronaut().save(photos / name)

    summary = run(photos, dest)
    assert [problem.name for problem in summary.problems] == ["grace.jpg", "new.jpg"]
    assert all("a file that is not Limner's is there" in problem.reason for problem in summary.problems)
    assert summary.done == 2
    assert mine.items() <= pictures(dest).items()


def test_limits_refuse_a_photo_or_only_its_enlargement(location, tmp_path):
    store = open_store(location)
    store.write("grace.jpg", saved(portrait(), "JPEG"))
    store.write("scan.tif", saved(portrait().resize((2500, 2500)), "TIFF"))
    store.write("heavy.bmp", bytes(21 * 10**6))
    options = "--max-file-mb 20 --max-megapixels 6 --max-enlarged-megapixels 0.5".split()
    finished = limner("run", location, tmp_path / "out", *options)
    assert finished.stdout.splitlines()[-3:] == [
        "heavy.bmp: the file is over the limit of 20 MB",
        "scan.tif: over the limit of 6 megapixels",
        "grace.jpg: not enlarged: 688x800 is over the limit of 0.5 megapixels",
    ]
    assert list(pictures(tmp_path / "out")) == ["sketches/grace.jpg.0.png"]


def test_a_terminal_gets_a_bar(photos, tmp_path):
    screen, terminal = pty.openpty()
    command = [LIMNER, "run", photos, tmp_path / "out", "--tasks", "upscale"]
    shown = b""
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        with contextlib.suppress(OSError):  # How a terminal says that the program has ended.
            while chunk := os.read(screen, 4096):
                shown += chunk
    assert process.returncode == 0
    assert "━" in shown.decode()
    assert "1/1 photos" in shown.decode()


def test_another_format_replaces_the_enlargements_and_nothing_else(photos, tmp_path):
    dest = tmp_path / "out"
    run(photos, dest)
    sketched = (dest / "sketches/grace.jpg.0.png").stat().st_mtime_ns
    assert limner("run", photos, dest, "--format", "png").returncode == 0
    assert sorted(pictures(dest)) == ["sketches/grace.jpg.0.png", "upscaled/grace.jpg.png"]
    assert opened(pictures(dest)["upscaled/grace.jpg.png"]).format == "PNG"
    assert (dest / "sketches/grace.jpg.0.png").stat().st_mtime_ns == sketched
