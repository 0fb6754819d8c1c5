"""Times the sketch network beside the paper's method done plainly. Run it with nothing else running.

python benchmarks/sketch_speed.py ALIGNED_PHOTO SKETCH
"""

import sys

import torch
from pcf import plain_method, seconds, squared
from PIL import Image

from limner.cluster.memory import keep_freed_memory
from limner.models.alignment import align
from limner.models.precision import fastest_dtype
from limner.models.sketch_net import SketchNet
from limner.models.sketcher import Sketcher
from limner.models.weights import shipped
from limner.models.weights.format import load
from limner.pipelines.pretrained import fetch_vgg

keep_freed_memory()
photo, sketch = (Image.open(path).convert("L") for path in sys.argv[1:])
cpu, faces, vgg = torch.device("cpu"), [align(photo, None)] * 50, fetch_vgg("vgg16")
sketcher = Sketcher(load(shipped("sketch"), SketchNet), cpu, fastest_dtype(cpu))
fast = seconds(lambda: sketcher(faces), 3) / len(faces)
plain = seconds(lambda: plain_method(vgg, squared(photo), squared(sketch)))
print(f"The network: {1000 * fast:.1f} ms a face")
print(f"The plain method: {plain:.0f} s, or {plain / fast:,.0f} times that")
