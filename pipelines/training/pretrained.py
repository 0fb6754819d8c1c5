"""Fetches the VGG-16 layers that the sketch loss needs."""

import safetensors.torch
from huggingface_hub import hf_hub_download

from ...cluster.storage import Location, read_file
from ...models import vgg
from ..errors import LimnerError, UsageError


def fetch_vgg(location: Location | None) -> bytes:
    """The layers as a small safetensors file, so that only the driver needs the hub or the whole file."""
    if location is None:
        try:
            location = hf_hub_download(vgg.REPOSITORY, vgg.FILE)
        except Exception as error:  # The hub's client raises errors of several libraries.
            raise LimnerError(
                f"cannot download {vgg.REPOSITORY} from Hugging Face ({type(error).__name__}); "
                f"give its {vgg.FILE} as the VGG weights"
            ) from error
    try:
        tensors = safetensors.torch.load(read_file(location))
        return safetensors.torch.save({name: tensors[name] for name in vgg.NEEDED})
    except (safetensors.SafetensorError, KeyError) as error:
        raise UsageError(f"{location} is not VGG-16 in safetensors, with torchvision's names") from error
