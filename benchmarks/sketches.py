"""Scores the sketches of real photos, which no artist drew.

    python benchmarks/sketches.py DEST [MASKS]

DEST is a finished run's. MASKS are the source's from examples/make_masks.py, and show the background.
"""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from PIL import Image, ImageFilter

from limner.cluster.storage import open_store
from limner.models.alignment import placement, warp
from limner.models.face_finder import Face, FaceFinder
from limner.models.sketch_net import FACE_AREA
from limner.pipelines.manifest import Manifest, to_rows

MOST_EYE_ERROR = 12.5  # In the sketch's pixels: a quarter of the way between the eyes.
PAPER_LEVEL, MOST_INKED = 235, 0.05


def is_found_again(sketch: Image.Image, face: Face, finder: FaceFinder) -> bool:
    origin, step = placement(face)
    eyes = [(complex(*eye) - origin) / step for eye in (face.left_eye, face.right_eye)]
    return any(
        max(abs(complex(*found.left_eye) - eyes[0]), abs(complex(*found.right_eye) - eyes[1]))
        <= MOST_EYE_ERROR
        for found in finder(sketch)
    )


def is_on_paper(sketch: Image.Image, face: Face, mask: Image.Image) -> bool | None:
    """None if the mask misses the face, or leaves too little background above the shoulders."""
    person, covered = (warp(image, *placement(face)) for image in (mask, Image.new("L", mask.size, 255)))
    beside = ((np.asarray(person.filter(ImageFilter.MaxFilter(13))) < 128) & (np.asarray(covered) > 128))[
        :190
    ]
    if np.asarray(person)[FACE_AREA].mean() < 230 or beside.sum() < 1000:
        return None
    return bool((np.asarray(sketch)[:190][beside] < PAPER_LEVEL).mean() <= MOST_INKED)


dest, *masks = map(Path, sys.argv[1:])
finder, found, clean = FaceFinder(torch.device("cpu")), defaultdict(list), defaultdict(list)
for row in to_rows(Manifest(open_store(dest)).table):
    if row.faces:
        name, face, sketch = Path(row.name), Face(**row.faces[0]), Image.open(dest / row.sketches[0])
        found[name.parent].append(is_found_again(sketch, face, finder))
        for folder in masks:
            if (
                answer := is_on_paper(sketch, face, Image.open(folder / name.with_suffix(".png")))
            ) is not None:
                clean[name.parent].append(answer)
print("| Folder | Faces | Found again | On white paper |\n| --- | --- | --- | --- |")
for folder, answers in sorted(found.items()):
    paper = f"{fmean(clean[folder]):.1%} of {len(clean[folder])}" if clean[folder] else ""
    print(f"| {folder} | {len(answers)} | {fmean(answers):.1%} | {paper} |")
