"""Times the pcf engine and its patch search beside their plain forms. Run it with nothing else running.

python pcf.py BANK ALIGNED_PHOTOS
"""

import sys
import time
from collections.abc import Callable

import faiss
import numpy as np
import psutil
import safetensors.torch
import torch
from torch import Tensor
from torchvision.models.vgg import cfgs, make_layers

from limner.cluster.storage import open_store
from limner.index.grid import CELLS, cut, squared
from limner.index.matcher import Matcher
from limner.pipelines import Processor
from limner.pipelines.banks import StoredBank
from limner.pipelines.listing import list_photos
from limner.pipelines.reader import read_image


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    started = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - started) / repeats


def plain_method(vgg_weights: bytes, content: np.ndarray, style: np.ndarray) -> None:
    """200 evaluations of the paper's loss: VGG-16 in fp32, with torch's autograd and L-BFGS."""
    layers = make_layers(cfgs["D"])[:26].requires_grad_(False)
    layers.load_state_dict(
        {name.removeprefix("features."): value for name, value in safetensors.torch.load(vgg_weights).items()}
    )

    def describe(image: Tensor) -> tuple[Tensor, list[Tensor]]:
        features, maps = image.expand(1, 3, -1, -1), []
        for start, stop in ((0, 2), (2, 7), (7, 12), (12, 19), (19, 26)):
            maps.append(features := layers[start:stop](features))
        return maps[0], [rows @ rows.T / rows.numel() for rows in (one[0].flatten(1) for one in maps)]

    sketch, artists = ((torch.from_numpy(image) - 114.0) / 58 for image in (content, style))
    wanted, targets = describe(sketch)[0], describe(artists)[1]
    optimiser = torch.optim.LBFGS([sketch.requires_grad_()], max_iter=1, tolerance_grad=0, tolerance_change=0)

    def loss() -> Tensor:
        optimiser.zero_grad()
        first, grams = describe(sketch)
        total = (first - wanted).square().mean()
        for gram, target in zip(grams, targets, strict=True):
            total = total + 1e3 * (gram - target).square().sum()
        total.backward()
        return total

    for _ in range(200):
        optimiser.step(loss)


def time_matching(photos: list[np.ndarray], faces: list[np.ndarray]) -> None:
    def vectors(images: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([cut(image).reshape(CELLS, -1) for image in images]).astype(np.float32)

    flat = faiss.IndexFlatL2(256)
    flat.add(vectors(photos))
    baseline = seconds(lambda: flat.search(vectors(faces), 1)) / len(faces)
    print("| Search | Pairs | ms a face | Speed |\n| --- | --- | --- | --- |")
    print(f"| Flat | {len(photos)} | {1000 * baseline:.1f} | 1x |")
    tenfold = [np.roll(photo, shift, 1) for shift in range(10) for photo in photos]
    for bank, radius in ((photos, 0), (photos, 1), (tenfold, 0)):
        matcher = Matcher(bank, radius)
        each = seconds(lambda matcher=matcher: [matcher([face]) for face in faces], 5) / len(faces)
        speed = f"{baseline / each:.0f}x" if bank is photos else ""
        print(f"| Radius {radius} | {len(bank)} | {1000 * each:.1f} | {speed} |")


def main(bank: str, source: str) -> None:
    listing = list_photos(open_store(source))
    faces = [read_image(listing.store.read(entry.key)).convert("L") for entry in listing.photos[:8]]
    before = psutil.Process().memory_info().rss
    processor = Processor(tasks="sketch", engine="pcf", bank=bank, aligned=True)
    loaded = psutil.Process().memory_info().rss - before
    ours = seconds(lambda: processor.process_many(faces)) / len(faces)

    stored = StoredBank.open(open_store(bank))
    pairs = [(pair.photo, pair.sketch) for pair in stored.pairs()]
    plain = seconds(lambda: plain_method(stored.vgg, squared(faces[0]), pairs[0][1]))
    print("| Method | Seconds a face | Speed |\n| --- | --- | --- |")
    print(f"| Plain | {plain:.1f} | 1x |\n| Limner | {ours:.2f} | {plain / ours:.0f}x |\n")
    time_matching([photo for photo, _ in pairs], [squared(face) for face in faces])
    print(f"\nLoading the bank and the engine took {loaded / 1e9:.2f} GB")


if __name__ == "__main__":
    main(*sys.argv[1:])
