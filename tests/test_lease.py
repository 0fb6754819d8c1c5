import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import files

from limner.cluster import lease
from limner.cluster.errors import StorageError
from limner.cluster.lease import Lease
from limner.cluster.storage import open_store


@pytest.fixture(autouse=True)
def quick_renewals(monkeypatch):
    monkeypatch.setattr(lease, "_RENEWAL_SECONDS", 0.1)


def test_of_many_at_once_only_one_holds_it(location):
    outcomes = []

    def contend(_):
        try:
            with Lease(open_store(location), "claims"):
                outcomes.append("held")
                while len(outcomes) < 4:
                    time.sleep(0.05)
        except StorageError as error:
            outcomes.append(str(error).split(location)[0])

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(contend, range(4)))
    assert sorted(outcomes) == ["another run is using "] * 3 + ["held"]
    assert files(location) == {}


def test_a_dead_claim_from_another_machine_expires_whatever_its_clock_said(location, monkeypatch, caplog):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 1)
    store = open_store(location)
    claim = {"host": "far", "user": 0, "pid": 1, "process": ["other", "other", "1"], "renewed": 1e12}
    store.write("claims/dead.json", json.dumps(claim).encode())
    with Lease(store, "claims"):
        assert "claims/dead.json" not in files(location)
    assert "process 1 on far" in caplog.text


def test_a_holder_that_was_taken_for_dead_finds_out(tmp_path):
    with (
        pytest.raises(StorageError, match="another took over"),
        Lease(open_store(tmp_path), "claims") as held,
    ):
        for _ in range(600):
            held.check()
            for claim in tmp_path.glob("claims/*.json"):
                claim.unlink()
            time.sleep(0.05)
