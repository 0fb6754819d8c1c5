"""Everything that needs a GPU but neither Ray nor S3."""

import pytest
import safetensors.torch
import torch
from support import astronaut, drawn, pair, portrait, psnr

from limner.models.compact_generator import CompactGenerator
from limner.models.content_net import ContentNet
from limner.models.paper_generator import PaperGenerator
from limner.models.resnet import ResnetStages
from limner.models.sketch_net import SketchNet
from limner.pipelines import Fcgan, Processor, Schedule, Style
from limner.pipelines.training.batches import Batches
from limner.pipelines.training.content import ContentRecipe
from limner.pipelines.training.fcgan import AdversarialRecipe, FcganRecipe
from limner.pipelines.training.loop import Loop
from limner.pipelines.training.portraits import from_pair
from limner.pipelines.training.sketch import SketchRecipe

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def on_both(image, **options):
    return (Processor(device=device, **options).process(image) for device in ("cpu", "cuda"))


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_cuda_gives_the_cpus_pictures(mode):
    on_cpu, on_gpu = on_both(pair().convert(mode))
    assert psnr(on_cpu.upscaled, on_gpu.upscaled) > 45
    assert len(on_gpu.sketches) == 2
    for one, other in zip(on_cpu.sketches, on_gpu.sketches, strict=True):
        assert psnr(one, other) > 30


def test_cuda_draws_a_batch_as_the_cpu_draws_each(bank):
    on_cpu, on_gpu = on_both(pair(), engine="pcf", bank=bank, style=Style(evaluations=2))
    assert len(on_gpu.sketches) == 2
    for one, other in zip(on_cpu.sketches, on_gpu.sketches, strict=True):
        assert psnr(one, other) > 28


def test_examples_made_ahead_are_the_same():
    batches = Batches(FcganRecipe([portrait(), astronaut(), pair()], CompactGenerator()), 0, range(3))
    torch.testing.assert_close(*(list(batches.without_ray(range(2, 9), helpers)) for helpers in (0, 3)))


@pytest.mark.parametrize("model", ["fcgan", "paper", "content", "sketch"])
def test_each_network_learns(faces, resnet_file, model):
    torch.manual_seed(0)
    pairs = [from_pair(face, drawn(face)) for face in faces[::-1]]
    recipe = {
        "fcgan": lambda: FcganRecipe([portrait(), astronaut(), pair()], CompactGenerator()),
        "paper": lambda: AdversarialRecipe(
            [portrait(), astronaut(), pair()], PaperGenerator(8), Fcgan(width=8)
        ),
        "content": lambda: ContentRecipe(pairs, ContentNet()),
        "sketch": lambda: SketchRecipe(
            pairs, [], SketchNet(), ResnetStages(safetensors.torch.load_file(resnet_file))
        ),
    }[model]()
    loop = Loop(recipe, Schedule(160, 4, 2e-3), torch.device("cuda"))
    first, *_, last = (report.figures for report in loop.run(20))
    assert last["loss"] < first["loss"] - 0.05 * min(abs(first["loss"]), 0.2)
