"""The shipped weights. Finding them needs no torch, so a job's driver never imports it."""

from importlib.resources import files


def shipped(task: str) -> bytes:
    """The weights file for "sketch" or "upscale"."""
    return files(__name__).joinpath(f"{task}.safetensors").read_bytes()
