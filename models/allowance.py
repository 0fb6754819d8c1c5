"""Makes do with less when the GPU runs out of memory."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import torch

# cuBLAS, cuDNN and the driver allocate for themselves, and their failures are not torch.OutOfMemoryError.
_OUT_OF_MEMORY = re.compile("out of memory|ALLOC(ATION)?_FAILED")


@dataclass
class Allowance:
    """How much to put through a network at once. It stays lowered, as other workers may share the GPU."""

    size: int
    least: int = 1

    def spend[ResultT](self, work: Callable[[int], ResultT]) -> ResultT:
        """Calls `work` with the size, and again with half of it for as long as memory runs out."""
        while True:
            try:
                return work(self.size)
            except RuntimeError as error:
                if self.size <= self.least or not _OUT_OF_MEMORY.search(str(error)):
                    raise
            # Only now has the traceback let go of the failed attempt's tensors.
            torch.cuda.empty_cache()
            self.size = max(self.least, self.size // 2)
