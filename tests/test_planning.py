from pathlib import PurePosixPath

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import portrait

from limner.cluster.errors import ClusterError
from limner.cluster.pool import Pool, size_job, size_training
from limner.cluster.storage import Entry, open_store
from limner.pipelines import LimnerError, manifest, status
from limner.pipelines.layout import safe_name
from limner.pipelines.listing import list_photos
from limner.pipelines.manifest import Manifest, Row
from limner.pipelines.memory_need import worker_bytes
from limner.pipelines.plan import Order, plan, shards


def nodes(*sizes):
    return [{"Alive": True, "Resources": {"CPU": cpus, "GPU": gpus, "memory": 16e9}} for cpus, gpus in sizes]


@pytest.mark.parametrize(
    ("sizes", "photos", "expected"),
    [
        ([(8, 0)], 1000, Pool(8, 1, 0)),
        ([(8, 0)], 2, Pool(2, 4, 0)),
        ([(0, 0), (4, 0), (12, 0)], 1000, Pool(16, 1, 0)),
        ([(4, 0), (16, 2), (8, 1)], 1000, Pool(3, 8, 1)),
    ],
)
def test_the_pool_fits_the_cluster(sizes, photos, expected):
    assert size_job(nodes(*sizes), photos, 10**9) == expected


def test_large_photos_get_fewer_workers_with_more_threads(photos):
    def pool(*tasks):
        store = open_store(photos)
        orders = [Order(entry, tasks, None, False) for entry in store.walk()]
        return size_job(nodes((8, 0)), 1000, worker_bytes(orders, store))

    (photos / "broken.png").write_bytes(b"broken")
    assert pool("sketch", "upscale") == Pool(8, 1, 0)
    portrait().resize((4000, 5000)).save(photos / "scan.jpg")
    assert pool("sketch", "upscale") == Pool(3, 2, 0)
    assert pool("sketch") == Pool(8, 1, 0)


def test_a_pool_that_could_never_start_is_refused():
    with pytest.raises(ClusterError, match="no CPUs"):
        size_job(nodes((0, 0)), 5, 1)
    with pytest.raises(ClusterError, match="room for 2 workers"):
        size_training(nodes((2, 0)), 16, 4, None)


@given(st.lists(st.integers(0, 30 * 2**20), min_size=1, max_size=300), st.integers(1, 64))
def test_shards_hold_every_photo_once(sizes, workers):
    orders = [Order(Entry(str(index), size, ""), (), None, False) for index, size in enumerate(sizes)]
    cut = list(shards(orders, workers))
    assert [order for shard in cut for order in shard] == orders
    assert all(0 < len(shard) <= 64 for shard in cut)


@given(st.lists(st.sampled_from(["..", ".", "/", "a", "é", " ", "\udcff"])).map("".join))
@example("../../")
@example("/etc/")
def test_no_key_leaves_the_destination(start):
    name = safe_name(start + "a.jpg")
    assert str(PurePosixPath(name.encode().decode())) == name
    assert ".." not in name.split("/")
    assert not name.startswith("/")


@pytest.mark.parametrize("key", ["1950s/anna.jpg", "100% ..real.../.a.jpg", "照片/#1.png"])
def test_ordinary_names_are_unchanged(key):
    assert safe_name(key) == key


def test_the_latest_row_wins_and_survives_compaction(location):
    store = open_store(location)
    manifest.append(store, manifest.to_table([Row("a", "", "v2", 2)]))
    manifest.append(store, manifest.to_table([Row("a", "", "v1", 1, "failed"), Row("b", "", "v1", 1)]))
    before = Manifest(store).rows()
    assert {name: row.source_version for name, row in before.items()} == {"a": "v2", "b": "v1"}
    Manifest(store).compact()
    assert len(list(store.walk())) == 1
    assert Manifest(store).rows() == before


def test_a_newer_or_damaged_manifest_is_refused_by_name(tmp_path):
    (tmp_path / "manifest").mkdir()
    part = tmp_path / "manifest/part.parquet"
    pq.write_table(pa.table({"name": ["a"]}, metadata={"limner.manifest.format": "99"}), part)
    with pytest.raises(LimnerError, match=r"part.parquet has manifest format 99"):
        status(tmp_path)
    part.write_bytes(b"PAR1")
    with pytest.raises(LimnerError, match=r"part.parquet is damaged"):
        status(tmp_path)
    part.write_bytes(b"")  # As the message advises.
    assert status(tmp_path).photos == 0


def planned(source, dest):
    return plan(
        list_photos(open_store(source)), Manifest(open_store(dest)), open_store(dest), {"upscale": "x"}
    )


def finish(orders, dest, appended=""):
    for order in orders:
        order.row.upscaled, order.row.upscale_fingerprint = f"upscaled/{order.row.name}{appended}", "x"
        open_store(dest).write(order.row.upscaled, b"large")
    manifest.append(open_store(dest), manifest.to_table([order.row for order in orders]))


def test_an_archive_may_move_but_another_may_not_take_its_place(photos, tmp_path):
    dest = tmp_path / "out"
    finish(planned(photos, dest), dest)
    moved = photos.rename(tmp_path / "moved")
    assert planned(moved, dest) == []
    (dest / "upscaled/grace.jpg").write_bytes(b"")
    assert len(planned(moved, dest)) == 1
    open_store(tmp_path / "other").write("grace.jpg", b"someone else")
    with pytest.raises(
        LimnerError, match=r"other/grace.jpg would overwrite the results of .*photos/grace.jpg"
    ):
        planned(tmp_path / "other", dest)


def test_a_newcomer_that_takes_an_enlargements_name_is_noticed(tmp_path):
    source, dest = tmp_path / "photos", tmp_path / "out"
    open_store(source).write("a.heic", b"one")
    finish(planned(source, dest), dest, ".jpg")
    open_store(source).write("a.heic.jpg", b"other")
    assert [order.name_is_contested for order in planned(source, dest)] == [True, False]
