"""What users run today: Real-ESRGAN's general-x4v3 network in a read, infer, write loop.

    python baseline.py SOURCE DEST

fp32 on all cores, or fp16 on a GPU. The weights are random, which takes the same time.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from spandrel.architectures.Compact import Compact

source, dest = map(Path, sys.argv[1:])
device, dtype = ("cuda", torch.float16) if torch.cuda.is_available() else ("cpu", torch.float32)
network = Compact(num_feat=64, num_conv=32, upscale=4).eval().to(device, dtype)
known = Image.registered_extensions()
paths = [source] if source.is_file() else sorted(p for p in source.rglob("*") if p.suffix.lower() in known)
dest.mkdir(parents=True, exist_ok=True)
with torch.inference_mode():
    for number, path in enumerate(paths):
        small = torch.from_numpy(np.array(Image.open(path).convert("RGB"))).permute(2, 0, 1).contiguous()
        large = network(small[None].to(device, dtype) / 255)[0].clamp_(0, 1).mul_(255).round_().byte().cpu()
        Image.fromarray(large.permute(1, 2, 0).numpy()).save(dest / f"{number}{path.suffix}", quality=95)
