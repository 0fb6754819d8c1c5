"""Varies a portrait as an archive would: pose, background, tone, sharpness and framing."""

import cmath
from string import ascii_letters

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps

from ...models.alignment import EYE_MIDPOINT, FRAME, warp
from .damage import grain, jpeg
from .portraits import Portrait


def posed(portrait: Portrait, rng: np.random.Generator) -> Portrait:
    """Mirrored, shifted and sometimes turned a little, as the face finder's error would leave it."""
    # Resampling softens the artist's strokes, so mostly only whole pixels are moved.
    step = cmath.rect(rng.uniform(0.9, 1), rng.normal(0, 0.04)) if rng.uniform() < 0.3 else 1 + 0j
    origin = EYE_MIDPOINT * (1 - step) + complex(*rng.integers(-2, 3, 2))
    mirror = rng.uniform() < 0.5

    def move(image: Image.Image) -> Image.Image:
        image = ImageOps.mirror(image) if mirror else image
        if step == 1:
            return image.crop((origin.real, origin.imag, origin.real + FRAME[0], origin.imag + FRAME[1]))
        return warp(image, origin, step)

    sketch = ImageOps.invert(move(ImageOps.invert(portrait.sketch)))
    return Portrait(move(portrait.photo), move(portrait.covered), move(portrait.person), sketch)


def _cluttered(backdrop: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Edges, poles, lamps and lettering, more or less out of focus."""
    busy = backdrop.copy()
    draw = ImageDraw.Draw(busy)
    for _ in range(rng.integers(2, 16)):
        places = [tuple(place) for place in (rng.uniform(-0.3, 1.3, (3, 2)) * FRAME).tolist()]
        tone, size, kind = int(rng.integers(256)), int(2 ** rng.uniform(0.5, 5)), rng.integers(5)
        if kind == 0:
            draw.polygon(places, tone)
        elif kind == 1:
            draw.line(places[:2], tone, size)
        elif kind == 2:
            draw.line([(places[0][0], 0), (places[0][0], FRAME[1])], tone, size)
        elif kind == 3:
            draw.circle(places[0], size, tone)
        else:
            draw.text(places[0], "".join(rng.choice(list(ascii_letters), 5)), tone, font_size=12 + size)
    busy = busy.filter(ImageFilter.GaussianBlur(rng.uniform(0.6, 2) ** 2))
    return Image.blend(backdrop, busy, rng.uniform(0.3, 1))


def on_background(portrait: Portrait, other: Portrait | None, rng: np.random.Generator) -> Portrait:
    """The person in front of a wall in uneven light or a corner of another photo, perhaps with clutter."""
    tones = rng.uniform(0, 255) + rng.normal(0, rng.uniform(0, 40), rng.integers(2, 6, 2).tolist())
    backdrop = Image.fromarray(tones.clip(0, 255).astype(np.uint8)).resize(FRAME)
    if other and rng.uniform() < 0.6:
        left = int(rng.choice([0, FRAME[0] - 55]))
        box = (left, 0, left + 55, int(rng.integers(70, 190)))
        backdrop.paste(other.photo.crop(box).resize(FRAME), mask=other.covered.crop(box).resize(FRAME))
    elif other and rng.uniform() < 0.5:  # A neighbour in a group.
        beside = int(rng.choice([-1, 1]) * rng.integers(95, 140)), int(rng.integers(-60, 60))
        backdrop.paste(other.photo, beside, other.person)
    if rng.uniform() < 0.5:
        backdrop = _cluttered(backdrop, rng)
    # Shrunk, so that no fringe of the studio's backdrop gives the outline away.
    matte = portrait.person.filter(ImageFilter.BoxBlur(1.7)).point(
        [max(0, 2 * level - 255) for level in range(256)]
    )
    return Portrait(
        Image.composite(portrait.photo, backdrop, matte), portrait.covered, matte, portrait.sketch
    )


def cut_off(portrait: Portrait, rng: np.random.Generator) -> Portrait:
    """As if the photo ended inside the frame."""
    left, top, right, bottom = (max(0, rng.uniform(-most, most)) for most in (45, 70, 45, 35))
    kept = Image.new("L", FRAME)
    ImageDraw.Draw(kept).rectangle((left, top, FRAME[0] - right, FRAME[1] - bottom), 255)
    covered = Image.composite(portrait.covered, kept, kept)
    sketch = Image.composite(portrait.sketch, Image.new("L", FRAME, 255), kept)
    return Portrait(portrait.photo, covered, ImageChops.multiply(portrait.person, kept), sketch)


def mounted(portrait: Portrait, rng: np.random.Generator) -> Portrait:
    """Behind the oval or square window of a mount, or within a print's border."""
    box = np.add([0, 0, *FRAME], rng.uniform([-25, -20, -28, -25], [28, 45, 25, 40])).tolist()
    window = Image.new("L", FRAME)
    mount = Image.new("L", FRAME, int(rng.choice([rng.integers(256), rng.integers(225, 256)])))
    shape = rng.choice(["ellipse", "rectangle"])
    getattr(ImageDraw.Draw(window), shape)(box, 255)
    rim = np.add(box, np.multiply([-1, -1, 1, 1], rng.uniform(0, 9))).tolist()
    getattr(ImageDraw.Draw(mount), shape)(rim, None, int(rng.integers(256)), int(rng.integers(1, 7)))
    window = window.filter(ImageFilter.BoxBlur(rng.uniform(0.7, 2) ** 2))
    return Portrait(
        Image.composite(portrait.photo, mount.filter(ImageFilter.BoxBlur(0.7)), window),
        portrait.covered,
        ImageChops.multiply(portrait.person, window),
        Image.composite(portrait.sketch, Image.new("L", FRAME, 255), window),
    )


def retoned(photo: Image.Image, strength: float, rng: np.random.Generator) -> Image.Image:
    gamma = np.exp(strength * rng.normal(0, 0.35))
    black, white = strength * rng.uniform(0, 70), 255 - strength * rng.uniform(0, 80)
    return photo.point(
        (black + (white - black) * np.linspace(0, 1, 256) ** gamma).round().astype(int).tolist()
    )


def worn(photo: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Small, grainy and compressed, then brought back to the frame's size."""
    scale = rng.uniform(0.27, 0.9)
    small = photo.resize((round(FRAME[0] * scale), round(FRAME[1] * scale)))
    return jpeg(grain(small, rng.uniform(0, 2.6) ** 2, rng), int(rng.integers(55, 96))).resize(FRAME)
