"""Measures of how well sketches stand in for an artist's. Sketches are uint8 (N, 250, 200)."""

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.models import resnet18

from .vgg import DEVIATION, MEAN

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


class Texture:
    """The local features of ResNet-18's second stage. Unlike VGG's, no engine is trained on them."""

    def __init__(self, weights: dict[str, Tensor]) -> None:
        whole = resnet18()
        whole.load_state_dict(weights)
        self._layers = nn.Sequential(*list(whole.children())[:6]).eval()

    @torch.inference_mode()
    def moments(self, sketches: np.ndarray) -> tuple[Tensor, Tensor]:
        rows = []
        for batch in torch.from_numpy(sketches)[_INTERIOR].split(16):
            maps = self._layers(((batch / 255 - MEAN) / DEVIATION).expand(-1, 3, -1, -1))
            rows.append(maps.permute(0, 2, 3, 1).flatten(0, 2))
        features = torch.cat(rows).double()
        return features.mean(0), features.T.cov()


def frechet_distance(one: tuple[Tensor, Tensor], other: tuple[Tensor, Tensor]) -> float:
    """Between two Gaussians, each given by its mean and covariance."""
    values, vectors = torch.linalg.eigh(one[1])
    root = vectors * values.clamp(min=0).sqrt()
    overlap = torch.linalg.eigvalsh(root.T @ other[1] @ root).clamp(min=0).sqrt().sum()
    return float(torch.dist(one[0], other[0]) ** 2 + torch.trace(one[1] + other[1]) - 2 * overlap)
