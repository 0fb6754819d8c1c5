"""Times the pcf engine and its patch search beside their plain forms."""

from pathlib import Path

import faiss
import numpy as np
import safetensors.torch
import torch
from inputs import linked, paths, resized
from measure import LIMNER, Command, cost, seconds, table
from networks import sketch_seconds
from torch import Tensor
from torchvision.models.vgg import cfgs, make_layers

from limner.cluster.memory import keep_freed_memory
from limner.cluster.storage import open_store
from limner.index.grid import CELLS, cut, squared
from limner.index.matcher import Matcher
from limner.models.alignment import align
from limner.models.precision import best_device
from limner.pipelines import Processor
from limner.pipelines.banks import StoredBank
from limner.pipelines.reader import read_image

_FACES = 4


def plain_method(vgg_weights: bytes, content: np.ndarray, style: np.ndarray) -> None:
    """200 evaluations of the paper's loss: VGG-16 in fp32, with torch's autograd and L-BFGS."""
    layers = make_layers(cfgs["D"])[:26].requires_grad_(False).to(device := best_device())
    layers.load_state_dict(
        {name.removeprefix("features."): value for name, value in safetensors.torch.load(vgg_weights).items()}
    )

    def describe(image: Tensor) -> tuple[Tensor, list[Tensor]]:
        features, maps = image.expand(1, 3, -1, -1), []
        for start, stop in ((0, 2), (2, 7), (7, 12), (12, 19), (19, 26)):
            maps.append(features := layers[start:stop](features))
        return maps[0], [rows @ rows.T / rows.numel() for rows in (one[0].flatten(1) for one in maps)]

    sketch, artists = ((torch.from_numpy(image).to(device) - 114.0) / 58 for image in (content, style))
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
    rows = [["Flat", str(len(photos)), f"{1000 * baseline:.1f}", "1x"]]
    tenfold = [np.roll(photo, shift, 1) for shift in range(10) for photo in photos]
    for bank, radius in ((photos, 0), (photos, 1), (tenfold, 0)):
        matcher = Matcher(bank, radius)
        each = seconds(lambda matcher=matcher: [matcher([face]) for face in faces], 5) / len(faces)
        speed = f"{baseline / each:.0f}x" if bank is photos else ""
        rows.append([f"Radius {radius}", str(len(bank)), f"{1000 * each:.1f}", speed])
    table(["Patch search", "Pairs", "ms a face", "Speed"], rows)


def time_commands(pairs: Path, bank: Path, scratch: Path) -> None:
    chosen, sketches = paths(pairs / "photos")[:_FACES], pairs / "sketches"
    photos = resized(pairs / "photos", scratch / "photos", 200, 256, 256)
    pcf = ["--aligned", "--tasks", "sketch", "--engine", "pcf", "--bank", bank]
    commands: dict[str, Command] = {
        "`limner bank build`": ["bank", "build", pairs / "photos", sketches, bank, "--aligned"],
        f"`limner run --engine pcf`, {_FACES} faces": [
            *("run", linked(chosen, scratch / "faces"), scratch / "drawn"),
            *pcf,
        ],
        "`limner eval sketches`, of every pair": ["eval", "sketches", sketches, pairs / "photos"],
        "`limner eval upscales`, of 200 photos": ["eval", "upscales", photos, photos],
    }
    costs = {name: cost([*LIMNER, *command]) for name, command in commands.items()}
    rows = ([name, f"{spent.seconds:.1f}", f"{spent.gigabytes:.1f}"] for name, spent in costs.items())
    table(["Command", "Seconds", "Peak GB"], rows)


def compare(folder: Path, scratch: Path) -> None:
    time_commands(folder, bank := scratch / "bank", scratch)
    keep_freed_memory()
    faces = [read_image(path.read_bytes()).convert("L") for path in paths(folder / "photos")[:_FACES]]
    processor = Processor(tasks="sketch", engine="pcf", bank=bank, aligned=True)
    stored = StoredBank.open(open_store(bank))
    pairs = [(pair.photo, pair.sketch) for pair in stored.pairs()]
    plain = seconds(lambda: plain_method(stored.vgg, squared(faces[0]), pairs[0][1]))
    methods = {
        "Plain": plain,
        "The `pcf` engine": seconds(lambda: processor.process_many(faces)) / len(faces),
        "The sketch network": sketch_seconds(align(faces[0], None)),
    }
    rows = ([name, f"{each:.3g}", f"{plain / each:,.0f}x"] for name, each in methods.items())
    table(["Method", "Seconds a face", "Speed"], rows)
    time_matching([photo for photo, _ in pairs], [squared(face) for face in faces])
