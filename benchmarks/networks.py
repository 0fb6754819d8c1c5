"""Each network on all cores, beside the machine's rate for a plain convolution; and the warm `Processor`."""

from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import torch
from inputs import paths, typical
from measure import seconds, table
from torch.utils.flop_counter import FlopCounterMode

from limner.cluster.memory import keep_freed_memory
from limner.models.alignment import align
from limner.models.enlarger import GENERATORS, Enlarger
from limner.models.face_finder import FaceFinder
from limner.models.precision import best_device, fastest_dtype, for_inference
from limner.models.sketch_net import SketchNet
from limner.models.sketcher import Sketcher
from limner.models.weights import shipped
from limner.models.weights.format import load
from limner.pipelines import Processor
from limner.pipelines.reader import read_image

_COPIES = 32


def operations(work: Callable[[], object]) -> int:
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def warm_seconds(work: Callable[[], object]) -> float:
    work()
    return median(seconds(work) for _ in range(5))


def plain_rate(device: torch.device) -> float:
    """Operations a second of torch's 3x3 convolution of 64 channels, in its fastest float type."""
    dtype = fastest_dtype(device, training=True)
    layer = for_inference(torch.nn.Conv2d(64, 64, 3, padding=1), device, dtype)
    features = torch.randn(1 if device.type == "cpu" else 256, 128, 128, 64).permute(0, 3, 1, 2)
    features = features.to(device, dtype)

    def work() -> None:
        for _ in range(_COPIES):
            result = layer(features)
        result[0, 0, 0, 0].item()  # Waits for a GPU.

    return operations(work) / warm_seconds(work)


def sketch_seconds(face: np.ndarray) -> float:
    device = best_device()
    sketcher = Sketcher(load(shipped("sketch"), SketchNet), device, fastest_dtype(device))
    return warm_seconds(lambda: sketcher([face] * _COPIES)) / _COPIES


def time_processor(photos: Path) -> None:
    processor, files = Processor(), [path.read_bytes() for path in paths(photos)[:100]]
    processor.process_many(files[:10])
    each = [1000 * seconds(lambda data=data: processor.process(data)) for data in files]
    figures = (f"{figure:.0f}" for figure in np.percentile(each, [50, 90]))
    table(["Warm, both tasks", "Median ms", "90th percentile"], [["`Processor.process`", *figures]])


def compare(photos: Path) -> None:
    time_processor(photos)
    keep_freed_memory()  # As a worker does. `Processor` leaves its caller's allocator alone.
    device, image = best_device(), read_image(typical(photos).read_bytes())
    image = image.crop((0, 0, image.width // 8 * 8, image.height // 8 * 8)).convert("RGB")
    pixels, face = np.array(image), align(image.convert("L"), None)
    finder = FaceFinder(device)
    enlarger = Enlarger(load(shipped("upscale"), *GENERATORS), device, fastest_dtype(device))
    generator, sketch_net = load(shipped("upscale"), *GENERATORS), load(shipped("sketch"), SketchNet)
    networks = {
        f"The enlarger, {image.width}x{image.height}": (
            warm_seconds(lambda: enlarger([pixels] * _COPIES)) / _COPIES,
            operations(lambda: generator(torch.from_numpy(pixels).permute(2, 0, 1)[None])),
        ),
        "The sketch network": (
            sketch_seconds(face),
            operations(lambda: sketch_net(torch.from_numpy(face)[None])),
        ),
        "The face finder": (warm_seconds(lambda: finder(image)), operations(lambda: finder(image))),
    }
    plain = plain_rate(device)
    rows = (
        [name, f"{1000 * each:.1f}", f"{count / each / 1e9:.0f}", f"{count / each / plain:.0%}"]
        for name, (each, count) in networks.items()
    )
    table(["Network", "ms", "GFLOP/s", f"Of the plain rate, {plain / 1e9:.0f}"], rows)
