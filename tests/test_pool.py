"""Sizing pools."""

import pytest
from support import portrait

from limner.cluster.errors import ClusterError
from limner.cluster.pool import Pool, size_job, size_training
from limner.cluster.storage import open_store
from limner.pipelines.memory_need import worker_bytes
from limner.pipelines.plan import Order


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
