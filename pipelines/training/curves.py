"""Writes a training's curves and sample pictures for TensorBoard."""

import tempfile
from pathlib import Path

import torch
from tensorboardX import SummaryWriter

from ...cluster.storage import Store
from .loop import Report

_FOLDER, _SAMPLES = "tensorboard", 8


def write_curves(out: Store, report: Report) -> None:
    """A file for each report: S3 cannot append, and a step that is done again replaces its file."""
    step = int(report.figures["step"])
    rows = [torch.cat(list(row[:_SAMPLES].float().cpu()), 2) for row in report.validation.samples]
    with tempfile.TemporaryDirectory() as folder:
        with SummaryWriter(folder) as writer:
            for name, value in report.figures.items():
                if name != "step":
                    writer.add_scalar(name, value, step)
            writer.add_image("samples", torch.cat(rows, 1).clamp(0, 1).numpy(), step)
        (events,) = Path(folder).iterdir()
        out.write(f"{_FOLDER}/events.out.tfevents.{step:010}", events.read_bytes())
