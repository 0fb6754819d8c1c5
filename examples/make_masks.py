"""Writes the person masks that `limner train sketch --masks` takes, with MediaPipe Selfie Segmentation.

    python make_masks.py PHOTOS MASKS

MediaPipe pins old libraries, so give it an environment of its own: `pip install mediapipe==0.10.21`.
"""

import sys
from pathlib import Path

import cv2
import mediapipe
import numpy as np
from PIL import Image, ImageOps

photos, masks = map(Path, sys.argv[1:])
segmenter = mediapipe.solutions.selfie_segmentation.SelfieSegmentation(model_selection=0)
for path in sorted(photos.rglob("*.*")):
    photo = np.array(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))
    rough = segmenter.process(photo).segmentation_mask.copy()
    # The guided filter pulls the mask's edge onto the photo's.
    mask = np.clip((cv2.ximgproc.guidedFilter(photo, rough, 4, 100) - 0.5) * 4 + 0.5, 0, 1)
    target = (masks / path.relative_to(photos)).with_suffix(".png")
    target.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray((mask * 255).astype(np.uint8)).save(target)
