import json
import re
from pathlib import PurePosixPath

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import ROOT, files, limner, rows

from limner.cluster.storage import Entry, open_store
from limner.pipelines import Limits, LimnerError, Selection, journal, manifest, preview, run, status
from limner.pipelines.layout import safe_name
from limner.pipelines.listing import list_photos
from limner.pipelines.manifest import Manifest, Row
from limner.pipelines.orders import Order, shards
from limner.pipelines.plan import plan
from limner.pipelines.settings import Settings


@given(st.lists(st.integers(0, 30 * 2**20), min_size=1, max_size=300), st.integers(1, 64))
def test_shards_hold_every_photo_once(sizes, workers):
    orders = [Order(Entry(str(index), size, ""), (), None, False) for index, size in enumerate(sizes)]
    cut = list(shards(orders, sum(sizes), workers))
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
    before = rows(location)
    assert {name: row.source_version for name, row in before.items()} == {"a": "v2", "b": "v1"}
    Manifest(store).compact()
    assert len(list(store.walk())) == 1
    assert rows(location) == before


def test_a_newer_or_damaged_manifest_is_refused_by_name(tmp_path):
    (tmp_path / "manifest").mkdir()
    part = tmp_path / "manifest" / f"{'a' * 32}.parquet"
    pq.write_table(pa.table({"name": ["a"]}, metadata={"limner.manifest.format": "99"}), part)
    with pytest.raises(LimnerError, match=r"a.parquet has manifest format 99"):
        status(tmp_path)
    part.write_bytes(b"PAR1")
    with pytest.raises(LimnerError, match=r"a.parquet is damaged"):
        status(tmp_path)
    part.write_bytes(b"")  # As the message advises.
    assert status(tmp_path).photos == 0


def planned(source, dest, **options):
    store, settings = open_store(dest), Settings.from_options(tasks="upscale", **options)
    return list(plan(list_photos(open_store(source)), Selection(), settings, Manifest(store), store).orders)


def finish(orders, dest, appended=""):
    """Record the orders as a worker would."""
    store, fingerprint = open_store(dest), Settings.from_options().fingerprints()["upscale"]
    for order in orders:
        order.row.upscaled, order.row.upscaled_bytes = f"upscaled/{order.row.name}{appended}", 5
        order.row.upscale_fingerprint = fingerprint
        store.write(order.row.upscaled, b"large")
    manifest.append(store, manifest.to_table([order.row for order in orders]))


def archive(location, *keys):
    store = open_store(location)
    for key in keys:
        store.write(key, key.encode(errors="replace"))
    return location


def names(source, dest, **selection):
    return [one.name for one in preview(source, dest, selection=Selection(**selection)).planned]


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


def test_a_dry_run_gives_each_photos_cause_and_writes_nothing(tmp_path):
    source, dest = archive(tmp_path / "photos", "same.jpg", "changed.jpg", "lost.jpg"), tmp_path / "out"
    finish(planned(source, dest), dest)
    archive(source, "new.jpg", "notes.txt")
    (source / "changed.jpg").write_bytes(b"other")
    (dest / "upscaled/lost.jpg").unlink()
    before = files(tmp_path)
    assert limner("run", source, dest, "--dry-run").stdout.splitlines()[:5] == [
        "changed.jpg: sketch and upscale (changed)",
        "lost.jpg: sketch and upscale (output missing)",
        "new.jpg: sketch and upscale (new)",
        "same.jpg: sketch (other tasks or settings)",
        "4 photos would be worked on",
    ]
    counts = json.loads(limner("run", source, dest, "--dry-run", "--json", "--tasks", "upscale").stdout)
    assert (counts["photos"], counts["up_to_date"], counts["ignored"]) == (3, 1, 1)
    assert files(tmp_path) == before


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({"include": "*.jpg"}, "a b c"),
        ({"include": ["1950s", "d.*"]}, "a b d"),
        ({"include": "1950s/**/*.jpg"}, "a b"),
        ({"exclude": "thumbs/"}, "a c d"),
        ({"exclude": "/thumbs"}, "a b c d"),
        ({"include": "1950s/*", "exclude": "b*"}, "a"),
        ({"limit": 2}, "a d"),
        ({"limit": 9}, "a b c d"),
    ],
)
def test_globs_and_a_limit_narrow_the_source(tmp_path, selection, expected):
    source = archive(tmp_path / "photos", "1950s/a.jpg", "1950s/thumbs/b.JPG", "c.jpg", "d.png")
    assert " ".join(name[-5] for name in names(source, tmp_path / "out", **selection)) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_keys_is_read_as_people_save_it(tmp_path, encoding, caplog):
    source = archive(tmp_path / "photos", "a, b.jpg", "照片/c.jpg", "d/e.jpg", "f.jpg", "g.jpg")
    lines = ['"a, b.jpg"', "./照片/c.jpg ", "", "d\\e.jpg", f"{source}/f.jpg", "../gone.jpg"]
    (keys := tmp_path / "keys.txt").write_bytes("\r\n".join(lines).encode(encoding))
    assert names(source, tmp_path / "out", keys=keys) == ["a, b.jpg", "d/e.jpg", "f.jpg", "照片/c.jpg"]
    assert "the first is '../gone.jpg'" in caplog.text


def test_a_deleted_photo_is_counted_until_it_returns_and_its_outputs_stay(tmp_path):
    source, dest = archive(tmp_path / "photos", "a.jpg", "b.jpg", "c.jpg"), tmp_path / "out"
    finish(planned(source, dest), dest)
    (source / "a.jpg").rename(tmp_path / "a.jpg")
    summary = run(source, dest, tasks="upscale", selection=Selection(exclude="b.jpg"))
    assert (summary.up_to_date, summary.not_selected, status(dest).source_deleted) == (1, 1, 1)
    assert (dest / "upscaled/a.jpg").exists()
    (tmp_path / "a.jpg").rename(source / "a.jpg")
    assert (run(source, dest, tasks="upscale").up_to_date, status(dest).source_deleted) == (3, 0)


def test_a_photo_too_large_to_enlarge_waits_for_a_higher_limit(photos, tmp_path):
    dest, low = tmp_path / "out", Limits(max_enlarged_megapixels=0.1)
    (order,) = planned(photos, dest)
    order.row.upscale_fingerprint, order.row.limits = (
        Settings.from_options().fingerprints()["upscale"],
        low.digest,
    )
    manifest.append(open_store(dest), manifest.to_table([order.row]))
    assert (len(planned(photos, dest, limits=low)), len(planned(photos, dest))) == (0, 1)


def test_recovery_undoes_an_unfinished_shard_and_spares_other_files(location, tmp_path):
    source, dest = archive(tmp_path / "photos", "old.jpg"), open_store(location)
    finish(planned(source, location), location)
    archive(source, "new.jpg", "taken.jpg")
    archive(location, "upscaled/taken.jpg", "upscaled/mine.jpg", "manifest/mine.parquet")
    before = files(location)
    journal.begin(dest, planned(source, location, format="png"))
    archive(location, "upscaled/old.jpg", "upscaled/new.jpg.png", f"upscaled/.limner-{'0' * 32}.partial")

    journal.recover(dest)
    assert {key for key in files(location) if key not in before and not key.startswith("manifest/")} == set()
    assert before.keys() <= files(location).keys()
    # The old photo's file is the dead worker's now, so the first settings must make it again, and may.
    assert {order.row.name: order.foreign for order in planned(source, location)} == {
        "new.jpg": set(),
        "old.jpg": set(),
        "taken.jpg": {"upscaled/taken.jpg"},
    }


@pytest.mark.s3
def test_more_keys_than_a_page_are_planned_once_each(s3):
    keys = [f"{number:04}.jpg" for number in range(1010)]
    source, dest = archive(f"{s3}/photos", *keys), f"{s3}/out"
    orders = planned(source, dest)
    assert [order.row.name for order in orders] == keys
    finish(orders[:-3], dest)
    assert [order.row.name for order in planned(source, dest)] == keys[-3:]


def test_the_documented_query_gives_each_photos_present_state(tmp_path, monkeypatch):
    dest = open_store(tmp_path / "demo")
    manifest.append(dest, manifest.to_table([Row("a", "", "v2", 2)]))
    manifest.append(
        dest, manifest.to_table([Row("a", "", "v1", 1, "failed"), Row("b", "", "v1", 1, "failed")])
    )
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/manifest.md").read_text()
    (query,), (program,) = (re.findall(f"```{kind}\n(.*?)```", page, re.DOTALL) for kind in ("sql", "python"))
    exec(program, variables := {})
    for present in (duckdb.sql(query).df(), variables["present"]):
        assert dict(zip(present["name"], present["status"], strict=True)) == {"a": "done", "b": "failed"}
