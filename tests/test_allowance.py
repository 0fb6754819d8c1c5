"""Running out of GPU memory, with a network that refuses large inputs as a small GPU would."""

import numpy as np
import pytest
import torch
from support import portrait, psnr

from limner.models.enlarger import GENERATORS, Enlarger
from limner.models.weights import shipped
from limner.models.weights.format import load

PHOTO = np.asarray(portrait())


def enlarger(most_pixels=None, error=None):
    """And a list that fills with the sizes of the inputs that it refused."""

    def refuse(module, inputs):
        if most_pixels is not None and (pixels := inputs[0][:, 0].numel()) > most_pixels:
            refused.append(pixels)
            raise error or torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    generator, refused = load(shipped("upscale"), *GENERATORS), []
    generator.register_forward_pre_hook(refuse)
    return Enlarger(generator, torch.device("cpu"), torch.float32), refused


@pytest.mark.parametrize("error", [None, RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED")])
def test_smaller_tiles_give_the_same_picture_and_are_kept(error):
    cramped, refused = enlarger(150 * 150, error)
    assert psnr(cramped([PHOTO])[0], enlarger()[0]([PHOTO])[0]) > 50
    assert refused
    refused.clear()
    cramped([PHOTO])
    assert not refused


def test_it_gives_up_at_the_smallest_tile():
    with pytest.raises(torch.OutOfMemoryError):
        enlarger(0)[0]([PHOTO])


def test_other_errors_are_not_tried_again():
    broken, refused = enlarger(0, RuntimeError("CUDA error: an illegal memory access was encountered"))
    with pytest.raises(RuntimeError, match="illegal"):
        broken([PHOTO])
    assert len(refused) == 1
