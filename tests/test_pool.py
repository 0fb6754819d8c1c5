"""Sizing pools."""

import pytest
import ray.data
from hypothesis import given, settings
from hypothesis import strategies as st
from support import portrait

from limner.cluster.errors import NoRoomError
from limner.cluster.pool import Pool, size_job, size_training
from limner.cluster.storage import open_store
from limner.pipelines import Capacity, Limits, LimnerError, dispatch, run
from limner.pipelines.memory_need import worker_bytes

GB = 10**9


def nodes(*sizes, memory=16 * GB):
    return [
        {"NodeID": str(number), "Alive": True, "Resources": {"CPU": cpus, "GPU": gpus, "memory": memory}}
        for number, (cpus, gpus) in enumerate(sizes)
    ]


@pytest.mark.parametrize(
    ("sizes", "photos", "options", "expected"),
    [
        ([(8, 0)], 1000, {}, Pool(8, 1, 0)),
        ([(8, 0)], 2, {}, Pool(2, 4, 0)),
        ([(0, 0), (4, 0), (12, 0)], 1000, {}, Pool(16, 1, 0)),
        ([(4, 0), (16, 2), (8, 1)], 1000, {}, Pool(12, 2, 0.25)),
        ([(3, 1)], 1000, {}, Pool(3, 1, 0.3333)),
        ([(16, 2)], 2, {}, Pool(2, 8, 1)),
        ([(2, 4)], 1000, {}, Pool(4, 0.5, 1)),
        ([(16, 2)], 1000, {"most_per_gpu": 1}, Pool(2, 8, 1)),
        ([(8, 0)], 1000, {"workers": 2}, Pool(2, 4, 0)),
        ([(16, 2)], 1000, {"workers": 3}, Pool(3, 4, 0.5)),
        ([(4, 1)], 1000, {"gpu_share": 0.1}, Pool(10, 0.4, 0.1)),
        ([(8, 2)], 1000, {"gpu_share": 0.4}, Pool(4, 2, 0.4)),
        ([(4, 0), (8, 1)], 1000, {"gpu_share": 0}, Pool(12, 1, 0)),
    ],
)
def test_the_pool_fits_the_cluster(sizes, photos, options, expected):
    assert size_job(nodes(*sizes), photos, GB, **options) == expected


@pytest.mark.parametrize(
    ("kinds", "cpus", "expected"),
    [
        (["H100"], 16, Pool(16, 1, 0.0625)),
        (["H100"], 32, Pool(16, 2, 0.0625)),
        (["L4"], 8, Pool(8, 1, 0.125)),
        (["T4"], 16, Pool(4, 4, 0.25)),
        (["H100", "T4"], 16, Pool(8, 4, 0.25)),
    ],
)
def test_only_a_large_gpu_is_shared_by_many(kinds, cpus, expected):
    cluster = nodes(*[(cpus, 1)] * len(kinds), memory=64 * GB)
    for node, kind in zip(cluster, kinds, strict=True):
        node["Resources"][f"accelerator_type:{kind}"] = 1
    assert size_job(cluster, 1000, GB) == expected


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(1, 96), st.integers(1, 8)), min_size=1, max_size=4))
def test_every_gpu_gets_as_many_workers_and_no_node_is_overdrawn(sizes):
    pool = size_job(nodes(*sizes, memory=64 * GB), 10**6, GB)
    each = round(1 / pool.gpus)
    assert pool.workers == each * sum(gpus for _, gpus in sizes)
    assert all(each * gpus * pool.cpus <= cpus + 1e-9 for cpus, gpus in sizes)


def test_large_photos_get_fewer_workers_with_more_threads(photos):
    def pool(*tasks, gpus=0, **options):
        store = open_store(photos)
        each = worker_bytes(list(store.walk()), store, "upscale" in tasks)
        return size_job(nodes((8, gpus), memory=12 * GB), 1000, each, **options)

    (photos / "broken.png").write_bytes(b"broken")
    assert pool("sketch", "upscale") == Pool(8, 1, 0)
    portrait().resize((4000, 5000)).save(photos / "scan.jpg")
    large = pool("sketch", "upscale")
    assert (large.workers, large.cpus) == (3, 2)
    assert 12 * GB // large.memory == 3  # So that a growing pool puts no more on any node.
    assert pool("sketch", "upscale", gpus=1).workers == 3
    assert pool("sketch", "upscale", workers=8) == pool("sketch") == Pool(8, 1, 0)


@pytest.mark.parametrize(
    ("size", "said", "bundles"),
    [
        (lambda: size_job(nodes((0, 0)), 5, 1), "no CPUs", [{"CPU": 1}]),
        (lambda: size_job(nodes((8, 0)), 5, 1, 2, 0.5), "no GPU", [{"GPU": 0.5}] * 2),
        (lambda: size_job(nodes((2, 0)), 5, 1, 3), "room for 2 workers of 1 CPU, not 3", [{"CPU": 1}] * 3),
        (lambda: size_training(nodes((8, 1)), 16, 2, None), "room for 1 ", [{"CPU": 1, "GPU": 1}] * 2),
    ],
)
def test_a_pool_that_does_not_fit_says_what_it_lacks(size, said, bundles):
    with pytest.raises(NoRoomError, match=said) as refusal:
        size()
    assert refusal.value.bundles == bundles


def test_a_training_takes_the_gpus_that_share_its_batch():
    assert size_training(nodes((4, 0), (16, 2), (8, 1)), 16, None, None) == Pool(2, 8, 1)
    assert size_training(nodes((4, 0), (16, 0)), 16, None, None) == Pool(1, 16, 0)


def test_a_private_cluster_refuses_too_many_workers(cluster, photos, tmp_path):
    with pytest.raises(LimnerError, match=r"room for \d+ workers of .*, not 9999$"):
        run(photos, tmp_path / "out", capacity=Capacity(workers=9999))


def test_a_run_that_never_gets_a_worker_ends(cluster, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(ray.data.DataContext.get_current(), "execution_no_progress_timeout_s", 1)
    every_cpu = ray.util.placement_group([{"CPU": ray.cluster_resources()["CPU"]}])
    assert every_cpu.wait(600)
    try:
        with pytest.raises(LimnerError, match="no shard was finished for too long"):
            run(photos, tmp_path / "out", limits=Limits(stall_seconds=1))
    finally:
        ray.util.remove_placement_group(every_cpu)


def test_a_run_of_several_waves_does_every_photo(cluster, photos, tmp_path, monkeypatch):
    portrait().save(photos / "other.jpg")
    monkeypatch.setattr(dispatch, "_LEAST_SHARDS_A_WAVE", 1)
    monkeypatch.setattr(dispatch, "_WAVE_SHARDS_A_WORKER", 0)
    assert run(photos, tmp_path / "out", tasks="upscale").upscaled == 2
