"""The weights format: safetensors in fp16, whose header says how to rebuild the network."""

import json
import struct
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..network import Network

FORMAT_VERSION = 1


class WeightsError(ValueError):
    """The bytes are not weights that this release can use for the purpose."""


def describe(data: bytes, *architectures: str) -> dict[str, Any]:
    """Check the file without torch, and return its header."""
    from safetensors import SafetensorError, deserialize

    try:
        deserialize(data)
        # safetensors gives the metadata only of a file on disk.
        (length,) = struct.unpack_from("<Q", data)
        header = json.loads(json.loads(data[8 : 8 + length])["__metadata__"]["limner"])
    except (SafetensorError, KeyError) as error:
        raise WeightsError("not a Limner weights file, or a damaged one") from error
    if header["format"] > FORMAT_VERSION:
        raise WeightsError(f"weights format {header['format']} needs a newer Limner")
    if header["architecture"] not in architectures:
        raise WeightsError(f"these weights are for a {header['architecture']}, not a {architectures[0]}")
    return header


def load[NetworkT: "Network"](data: bytes, *kinds: type[NetworkT]) -> NetworkT:
    import safetensors.torch

    by_name = {kind.architecture: kind for kind in kinds}
    header = describe(data, *by_name)
    network = by_name[header["architecture"]](**header["arguments"])
    network.load_state_dict(safetensors.torch.load(data))
    return network


def dump(network: "Network", training: dict[str, Any]) -> bytes:
    import safetensors.torch

    header = {
        "format": FORMAT_VERSION,
        "architecture": network.architecture,
        "arguments": network.arguments,
        "training": training,
    }
    tensors = {
        name: (value.half() if value.is_floating_point() else value).cpu().contiguous()
        for name, value in network.state_dict().items()
    }
    return safetensors.torch.save(tensors, {"limner": json.dumps(header)})
