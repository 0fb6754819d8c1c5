"""Fetches the ImageNet networks that training, banks and evaluation need."""

import io
import os

import safetensors.torch
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from torch import Tensor

from ..cluster.storage import Location, read_file
from ..models import resnet, vgg
from .errors import LimnerError, UsageError

_REPOSITORIES = {
    "vgg16": "timm/vgg16.tv_in1k",
    "vgg19": "timm/vgg19.tv_in1k",
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet18-tv": "timm/resnet18.tv_in1k",  # For training, which must not learn to please the scorer's.
}
_FILE = "model.safetensors"


def fetch_pretrained(choice: Location) -> dict[str, Tensor]:
    """A network by its name, from Hugging Face, or from a file in safetensors or torch's format."""
    location = os.fspath(choice)
    if repository := _REPOSITORIES.get(location):
        cached = try_to_load_from_cache(repository, _FILE)  # Or every use would call the hub.
        try:
            location = cached if isinstance(cached, str) else hf_hub_download(repository, _FILE)
        except Exception as error:  # The hub's client raises errors of several libraries.
            raise LimnerError(
                f"cannot download {repository} from Hugging Face ({type(error).__name__}); "
                f"give a copy of its {_FILE} in place of '{choice}'"
            ) from error
    data = read_file(location)
    try:
        if location.endswith((".pth", ".pt", ".bin")):
            return dict(torch.load(io.BytesIO(data), "cpu", weights_only=True))
        return safetensors.torch.load(data)
    except Exception as error:  # Likewise torch's loader.
        raise UsageError(
            f"{choice} is not a file of weights, is damaged, or has torch's format from before 1.6"
        ) from error


def fetch_vgg(choice: Location) -> bytes:
    """Just the layers in use, as safetensors, so that only the driver needs the hub or the whole file."""
    try:
        return safetensors.torch.save(vgg.needed(fetch_pretrained(choice)))
    except KeyError as error:
        raise UsageError(f"{choice} is not VGG-16 or VGG-19 with torchvision's names") from error


def fetch_resnet(choice: Location) -> bytes:
    """Likewise."""
    try:
        return safetensors.torch.save(resnet.needed(fetch_pretrained(choice)))
    except KeyError as error:
        raise UsageError(f"{choice} is not ResNet-18 with torchvision's names") from error
