"""Real photos, and ways to compare pictures."""

import io
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from limner.cluster.storage import open_store
from limner.pipelines.manifest import Manifest, to_rows

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES, SHARED = ROOT / "examples", ROOT.parent / "shared"
LIMNER = Path(sys.executable).with_name("limner")


def portrait():
    return Image.open(EXAMPLES / "grace_hopper.jpg").resize((172, 200), Image.LANCZOS)


def astronaut():
    return Image.open(EXAMPLES / "astronaut.png").crop((120, 0, 336, 252))


def pair():
    """The astronaut on the left, and a larger Grace Hopper on the right."""
    both = Image.new("RGB", (560, 400), "grey")
    both.paste(astronaut())
    both.paste(Image.open(EXAMPLES / "grace_hopper.jpg").resize((344, 400)), (216, 0))
    return both


def no_face():
    """The model shuttle beside the astronaut."""
    return Image.open(EXAMPLES / "astronaut.png").crop((350, 0, 490, 250))


def drawn(face):
    """A stand-in for an artist: the face's edges, dark on white."""
    return ImageOps.invert(face.filter(ImageFilter.FIND_EDGES).point(lambda level: 4 * level))


def vgg_layers(kind="D"):
    """VGG-16, or with "E" VGG-19. Random weights tell strokes apart well enough, and need no download."""
    import torch
    from torchvision.models.vgg import cfgs, make_layers

    torch.manual_seed(0)
    layers = make_layers(cfgs[kind]).requires_grad_(False)
    for layer in layers:
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
    return layers


def saved(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data))


def difference(one, other):
    return np.abs(np.asarray(one, float) - np.asarray(other, float))


def psnr(one, other):
    return 10 * np.log10(255**2 / max(np.mean(difference(one, other) ** 2), 1e-9))


def files(location):
    store = open_store(location)
    return {entry.key: store.read(entry.key) for entry in store.walk()}


def pictures(dest):
    return {
        key: data
        for key, data in files(dest).items()
        if not key.startswith("manifest/") and key != "report.html"
    }


def rows(dest):
    return {row.name: row for row in to_rows(Manifest(open_store(dest)).table)}


def interruptible():
    """A shell's background jobs ignore Ctrl-C, and pass that on."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def limner(*arguments, **options):
    return subprocess.run(
        [LIMNER, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options
    )
