"""Finds the bank's most alike photo patch for every patch of a face (section 4.2), with FAISS."""

from collections.abc import Sequence
from typing import Any

import faiss
import numpy as np
from faiss.contrib.ivf_tools import add_preassigned

from .grid import CELLS, PATCH, cut, neighbourhoods

_GPU_SCRATCH_BYTES = 256 * 2**20  # FAISS would take 1.5 GB.
# On a GPU, FAISS fetches a centroid of 1 KB for each list that each query visits, into that scratch.
_VISITS_AT_ONCE = 2**17


def _vectors(photo: np.ndarray) -> np.ndarray:
    return cut(photo).reshape(CELLS, -1).astype(np.float32)


class Matcher:
    """An exact search by squared error, over the cells within `radius` rows and columns of a patch's own.

    It is an inverted file with a list for each cell, so a patch's place, not its look, picks the lists.
    """

    def __init__(self, photos: Sequence[np.ndarray], radius: int, gpu: int | None = None) -> None:
        """`photos` are uint8 (288, 288). `gpu` is used if this build of FAISS can use one."""
        self._lists = neighbourhoods(radius)
        centroids = faiss.IndexFlatL2(PATCH**2)
        centroids.add(np.zeros((CELLS, PATCH**2), np.float32))  # Never searched, but they have to exist.
        # Pixels are bytes already, so one byte each loses nothing.
        index = faiss.IndexIVFScalarQuantizer(
            centroids, PATCH**2, CELLS, faiss.ScalarQuantizer.QT_8bit_direct, faiss.METRIC_L2, False
        )
        index.is_trained, index.nprobe = True, self._lists.shape[1]
        for photo in photos:
            add_preassigned(index, _vectors(photo), np.arange(CELLS))
        self.is_on_gpu = gpu is not None and faiss.get_num_gpus() > 0
        # Any, because FAISS's stubs give the C++ signature of the search.
        self._index: Any = _moved(index, gpu) if gpu is not None and self.is_on_gpu else index

    def __call__(self, faces: Sequence[np.ndarray]) -> np.ndarray:
        """uint8 (288, 288) each, to (N, 324): the match of each cell, as `pair * 324 + cell`."""
        count = max(1, _VISITS_AT_ONCE // self._lists.size)
        matches = []
        for start in range(0, len(faces), count):
            group = faces[start : start + count]
            # Cell by cell, so that each list is fetched from memory once for all the faces.
            queries = np.stack([_vectors(face) for face in group], 1).reshape(-1, PATCH**2)
            _, found = self._index.search_preassigned(queries, 1, self._lists.repeat(len(group), 0), None)
            matches.append(found.reshape(CELLS, -1).T)
        return np.concatenate(matches)


def _moved(index: faiss.IndexIVF, gpu: int) -> faiss.Index:
    resources, options = faiss.StandardGpuResources(), faiss.GpuClonerOptions()
    resources.setTempMemory(_GPU_SCRATCH_BYTES)
    options.use_cuvs = False  # That back end cannot be told which lists to search.
    return faiss.index_cpu_to_gpu(resources, gpu, index, options)
