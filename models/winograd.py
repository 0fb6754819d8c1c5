"""Runs convolutions through ncnn, whose Winograd kernels need a quarter of the multiplications of torch's."""

import threading
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .recording import record


class _Scratch(threading.local):
    """One pool of memory for all networks. Each one's own would keep a dozen of its largest feature maps."""

    _pool: Any = None
    _largest = 0

    def pool(self, pixels: int) -> Any:
        import ncnn

        if pixels > self._largest:  # The blocks so far are too small to be used again.
            self._pool, self._largest = ncnn.PoolAllocator(), pixels
            self._pool.set_size_compare_ratio(0)
        return self._pool


_scratch = _Scratch()


def _check(status: int) -> None:
    if status:
        raise RuntimeError(f"ncnn failed with status {status}; -100 means out of memory")


def _loaded(function: Callable[[Any], Any], threads: int) -> Any:
    import ncnn  # Here, so that a GPU needs none.

    net = ncnn.Net()
    net.opt.num_threads = threads
    # Where a CPU has 16-bit types, ncnn would choose them by itself.
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_packed = net.opt.use_bf16_storage = False
    description, weights = record(function)
    _check(net.load_param_mem(description))
    net.load_model_mem(weights)
    return net


def _run(net: Any, image: np.ndarray) -> Tensor:
    import ncnn

    pool = _scratch.pool(image[0].size)
    with net.create_extractor() as extractor:
        extractor.set_blob_allocator(pool)
        extractor.set_workspace_allocator(pool)
        extractor.input(net.input_indexes()[0], ncnn.Mat(image))
        status, result = extractor.extract(net.output_indexes()[0])  # A copy, from outside the pool.
    _check(status)
    return torch.from_numpy(np.asarray(result))


class Winograd:
    """In place of a function of an fp32 (N, C, H, W) tensor on the CPU. Its weights must not change."""

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function = function
        self._nets: dict[Hashable, Any] = {}

    def __call__(self, batch: Tensor, *options: Hashable) -> Tensor:
        threads = torch.get_num_threads()  # ncnn lays its weights out for their number.
        if (key := (threads, options)) not in self._nets:
            self._nets[key] = _loaded(lambda blob: self._function(blob, *options), threads)
        results = [_run(self._nets[key], image) for image in batch.contiguous().numpy()]
        return results[0][None] if len(results) == 1 else torch.stack(results)

    def __reduce__(self) -> tuple[type["Winograd"], tuple[Callable[..., Tensor]]]:
        return Winograd, (self._function,)  # ncnn's networks cannot be pickled, and are made again.
