"""Measures of how well sketches stand in for an artist's. Sketches are uint8 (N, 250, 200)."""

import numpy as np
import torch
from torch import Tensor

from .resnet import ResnetStages
from .sketch_losses import moments

_INTERIOR = np.s_[:, None, 16:224, 20:180]  # Scans often have black along their edges.


def ranks(artists: np.ndarray, made: np.ndarray) -> np.ndarray:
    """For each made sketch, the place of its own face among the artist's, from 1, by whitened PCA.

    It keeps 98 components, as for the CUHK faces, or 10 for fewer than 100 faces, as for the AR ones.
    """
    gallery, probes = (torch.from_numpy(side).flatten(1).double() for side in (artists, made))
    centre = gallery.mean(0)
    whitened, spreads, axes = torch.linalg.svd(gallery - centre, full_matrices=False)
    kept = min(98 if len(gallery) >= 100 else 10, int((spreads > 1e-6).sum()))
    distances = torch.cdist((probes - centre) @ axes[:kept].T / spreads[:kept], whitened[:, :kept])
    return 1 + (distances < distances.diagonal()[:, None]).sum(1).numpy()


@torch.inference_mode()
def texture(resnet: ResnetStages, sketches: np.ndarray) -> tuple[Tensor, Tensor]:
    """The moments of the local features of the network's second stage."""
    maps = [resnet(batch / 255)[-1] for batch in torch.from_numpy(sketches)[_INTERIOR].split(16)]
    return moments(torch.cat(maps).permute(0, 2, 3, 1).flatten(0, 2).double())
