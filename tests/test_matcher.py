import faiss
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from limner.index.grid import squared
from limner.index.matcher import Matcher


def patches(photo):
    places = range(0, 288, 16)
    return np.array([photo[y : y + 16, x : x + 16].ravel() for y in places for x in places], float)


def assert_best(photos, queries, radius, matches):
    """Each match is in reach, and nothing in reach has a smaller error."""
    known = np.concatenate([patches(photo) for photo in photos])
    rows, columns = np.divmod(np.arange(len(known)) % 324, 18)
    in_reach = np.maximum(abs(rows[:324, None] - rows), abs(columns[:324, None] - columns)) <= radius
    for query, found in zip(map(patches, queries), matches, strict=True):
        errors = (query**2).sum(1)[:, None] - 2 * query @ known.T + (known**2).sum(1)
        errors[~in_reach] = np.inf
        assert np.array_equal(errors[np.arange(324), found], errors.min(1))


def shifted(faces, rng, count):
    return [np.roll(squared(faces[index % 3]), rng.integers(-20, 20, 2), (0, 1)) for index in range(count)]


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.integers(1, 5), st.sampled_from([0, 1, 2, 8, 9, 16, 17, 100]))
def test_matching_equals_brute_force(faces, seed, size, radius):
    rng = np.random.default_rng(seed)
    photos, queries = shifted(faces, rng, size), shifted(faces, rng, 2)
    assert_best(photos, queries, radius, Matcher(photos, radius)(queries))


@pytest.mark.skipif(not faiss.get_num_gpus(), reason="needs FAISS's GPU build and a GPU")
@pytest.mark.parametrize("radius", [0, 2, 17])
def test_matching_on_a_gpu_equals_brute_force(faces, radius):
    rng = np.random.default_rng(0)
    photos, queries = shifted(faces, rng, 40), shifted(faces, rng, 3)
    matcher = Matcher(photos, radius, gpu=0)
    assert matcher.is_on_gpu
    assert_best(photos, queries, radius, matcher(queries))
