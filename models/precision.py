"""Chooses the device and the number format that are fastest on this machine."""

import torch
from torch import nn

from .network import Network


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_int8(device: torch.device) -> bool:
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx2"))


def fastest_dtype(device: torch.device, training: bool = False) -> torch.dtype:
    """A 16-bit type only where the hardware has instructions for it: emulated, it is slower than fp32."""
    if device.type == "cuda":
        capability = torch.cuda.get_device_capability(device)
        if training:  # fp16 gradients would need loss scaling.
            return torch.bfloat16 if capability >= (8, 0) else torch.float32
        return torch.float16 if capability >= (7, 0) else torch.float32
    features = torch.cpu.get_capabilities()
    if device.type == "cpu" and (features.get("avx512_bf16") or features.get("amx_bf16")):
        return torch.bfloat16
    return torch.int8 if has_int8(device) and not training else torch.float32


def channels_last[ModuleT: nn.Module](module: ModuleT, device: torch.device) -> ModuleT:
    return module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def for_inference[ModuleT: nn.Module](module: ModuleT, device: torch.device, dtype: torch.dtype) -> ModuleT:
    module = channels_last(module, device).eval().requires_grad_(False)
    if dtype != torch.int8:
        return module.to(dtype)
    if isinstance(module, Network):
        module.quantise()
    return module
