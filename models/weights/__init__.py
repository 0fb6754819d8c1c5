"""The shipped weights. Finding them needs no torch, so a job's driver never imports it."""

from importlib.resources import files


def shipped(name: str) -> bytes:
    """The weights file for "sketch", "content" or "upscale"."""
    return files(__name__).joinpath(f"{name}.safetensors").read_bytes()
