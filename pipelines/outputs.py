"""Sets the files in a destination against what its manifest says that Limner wrote."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import batched

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..cluster.storage import Store
from .layout import SKETCHES, UPSCALED, as_text, possible_names

_FILES = pa.schema({"key": pa.string(), "size": pa.int64()})


@dataclass(frozen=True)
class Survey:
    is_missing: dict[str, np.ndarray]  # For each task, whether each row lacks a file that it lists.
    foreign: dict[str, frozenset[str]]  # By a photo's name, others' files that its outputs could hit.


def _present(dest: Store, folder: str) -> pa.Table:
    """An empty file is as good as none, whoever made it."""
    parts = [
        pa.table([[as_text(entry.key) for entry in part], [entry.size for entry in part]], schema=_FILES)
        for part in batched((entry for entry in dest.walk(folder) if entry.size), 2**16)
    ]
    return pa.concat_tables([_FILES.empty_table(), *parts])


def _listed(rows: pa.Table, task: str) -> tuple[pa.ChunkedArray, pa.ChunkedArray, np.ndarray]:
    """Each output's key and size, and the row that lists it."""
    if task == "sketch":
        keys, sizes = rows["sketches"], rows["sketch_bytes"]
        owners = np.repeat(np.arange(len(rows)), pc.list_value_length(keys).to_numpy())
        return pc.list_flatten(keys), pc.list_flatten(sizes), owners
    has_one = rows["upscaled"].is_valid()
    return rows["upscaled"].filter(has_one), rows["upscaled_bytes"].filter(has_one), np.flatnonzero(has_one)


def survey(dest: Store, rows: pa.Table) -> Survey:
    """A file is Limner's if a row lists it with its present size. So a retouched one is its user's."""
    is_missing, foreign = {}, defaultdict(set)
    for task, folder in (("sketch", SKETCHES), ("upscale", UPSCALED)):
        present, (keys, sizes, owners) = _present(dest, folder), _listed(rows, task)
        places = pc.index_in(keys, present["key"])
        is_missing[task] = np.zeros(len(rows), bool)
        is_missing[task][owners[places.is_null().to_numpy()]] = True
        is_foreign = np.ones(len(present), bool)
        is_foreign[places.filter(pc.equal(present["size"].take(places), sizes)).to_numpy()] = False
        for key in present["key"].filter(is_foreign).to_pylist():
            for name in possible_names(key):
                foreign[name].add(key)
    return Survey(is_missing, {name: frozenset(keys) for name, keys in foreign.items()})
