import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import files

from limner.cluster.errors import FileError, StorageError
from limner.cluster.storage import open_store, read_file
from limner.pipelines.listing import list_photos

NAMES = ["a b.jpg", "100%.jpg", "#1?.jpg", 'it\'s "x".jpg', "照片/é+ü.jpg", "deep/er/est.jpg"]


def test_files_come_back_under_their_own_names(location):
    store = open_store(location)
    for name in NAMES:
        store.write(name, name.encode())
    assert files(location) == {name: name.encode() for name in NAMES}
    assert [entry.key for entry in store.walk("deep")] == ["deep/er/est.jpg"]
    assert read_file(f"{location}/#1?.jpg") == b"#1?.jpg"
    assert pickle.loads(pickle.dumps(store)).read("100%.jpg") == b"100%.jpg"


def test_a_neighbour_with_a_longer_name_is_not_inside(location):
    open_store(f"{location}/photos").write("a.jpg", b"a")
    open_store(f"{location}/photos-old").write("b.jpg", b"b")
    assert list(files(f"{location}/photos")) == list(files(f"{location}/photos/")) == ["a.jpg"]


def test_the_version_follows_the_content(location):
    store = open_store(location)
    store.write("a", b"one")
    (before,) = store.walk()
    assert list(store.walk()) == [before]
    store.write("a", b"other")
    assert next(store.walk()).version != before.version


def test_a_missing_file_is_that_files_trouble_alone(location):
    store = open_store(location)
    store.write("a", b"a")
    store.delete("a")
    with pytest.raises(FileError, match=r"cannot read .*/a:"):
        store.read("a")


@pytest.mark.s3
def test_s3_lists_past_one_page(s3):
    store = open_store(s3)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda number: store.write(f"{number}.jpg", b"x"), range(1005)))
    assert len(list_photos(store).photos) == 1005


@pytest.mark.s3
def test_a_missing_bucket_is_named(s3_client):
    with pytest.raises(StorageError, match=r"s3://no-such-bucket/x.*NoSuchBucket"):
        list_photos(open_store("s3://no-such-bucket/x"))


def test_listing_ends_at_link_loops_and_passes_over_sidecars(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ["sub/a.JPEG", "sub/._a.JPEG", "desktop.ini", "b.NEF"]:
        (tmp_path / name).touch()
    (tmp_path / "sub/up").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.jpg")
    listing = list_photos(open_store(tmp_path))
    assert [entry.key for entry in listing.photos] == ["b.NEF", "sub/a.JPEG"]
    assert listing.ignored == 2


def test_listing_passes_over_bins_thumbnails_and_any_runs_results(tmp_path):
    store, photos = open_store(tmp_path), ["a.jpg", "old/b.jpg", "sketches/c.jpg"]
    others = [".Trash-1000/files/a.jpg", "sub/@eaDir/a.jpg/THUMB.jpg", "$RECYCLE.BIN/$IAB.jpg"]
    results = [f"old/manifest/{'0' * 32}.parquet", "old/upscaled/a.jpg", "old/sketches/a.jpg.0.png"]
    for key in photos + others + results:
        store.write(key, b"x")
    assert [entry.key for entry in list_photos(store).photos] == photos


def test_a_closed_folder_is_listed_so_that_it_fails_by_name(tmp_path):
    (tmp_path / "closed").mkdir(mode=0)
    (tmp_path / "a.jpg").touch()
    program = (
        "from limner.cluster.storage import open_store; from limner.pipelines.listing import list_photos;"
        "print(*(entry.key for entry in list_photos(open_store('.')).photos))"
    )
    as_mortal = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []  # Root opens any folder.
    listed = subprocess.check_output([*as_mortal, sys.executable, "-c", program], cwd=tmp_path, text=True)
    (tmp_path / "closed").rmdir()
    assert listed == "a.jpg closed/\n"


def test_a_sweep_takes_only_what_killed_writes_left(tmp_path):
    kept = {".hidden", "a.partial", ".limner-mine.partial"}
    for name in (*kept, f".limner-{'0' * 32}.partial"):
        (tmp_path / name).touch()
    open_store(tmp_path).sweep()
    open_store(tmp_path).sweep("missing")
    assert set(files(tmp_path)) == kept
