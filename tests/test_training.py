import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image, ImageDraw
from support import astronaut, drawn, limner, pair, portrait, psnr

from limner.cluster.storage import open_store, read_file
from limner.models.alignment import FRAME
from limner.models.compact_generator import CompactGenerator
from limner.models.content_net import ContentNet
from limner.models.precision import best_device
from limner.models.sketch_net import SketchNet
from limner.models.vgg import Vgg
from limner.models.weights.format import load
from limner.pipelines import (
    LimnerError,
    Processor,
    Resources,
    Schedule,
    UsageError,
    train_fcgan,
    train_sketch,
)
from limner.pipelines.training.content import ContentRecipe
from limner.pipelines.training.fcgan import FcganRecipe
from limner.pipelines.training.loop import Loop
from limner.pipelines.training.portraits import from_pair
from limner.pipelines.training.sketch import SketchRecipe


def fcgan_loop(steps):
    torch.manual_seed(0)
    recipe = FcganRecipe([portrait(), astronaut(), pair()], CompactGenerator((16, 24), (0, 1), (1,)))
    return recipe, Loop(recipe, Schedule(steps, 4, 3e-3), best_device())


def test_the_enlarger_learns_to_beat_bicubic():
    recipe, loop = fcgan_loop(150)
    assert abs(recipe.validate()["db_over_bicubic_clean"]) < 1e-3
    (figures,) = loop.run(150)
    assert figures["db_over_bicubic_clean"] > 0.3


@pytest.mark.parametrize(("optimiser", "rate"), [("muon", 5e-3), ("adadelta", 1.0)])
def test_the_content_network_learns_the_artists_lines(faces, optimiser, rate):
    torch.manual_seed(0)
    recipe = ContentRecipe([from_pair(face, drawn(face)) for face in faces[::-1]], ContentNet(4))
    before = recipe.validate()["l1_error"]
    (figures,) = Loop(recipe, Schedule(120, 2, rate, optimiser=optimiser), best_device()).run(120)
    assert figures["l1_error"] < 0.9 * before


def test_the_sketch_network_learns_the_artists_tones(faces, vgg_file):
    torch.manual_seed(0)
    network = SketchNet((8, 16), (0, 1), (1,))
    vgg = Vgg(safetensors.torch.load_file(vgg_file))
    recipe = SketchRecipe([from_pair(face, drawn(face)) for face in faces[::-1]], [], network, vgg)
    before = recipe.validate()["tone_error"]
    (figures,) = Loop(recipe, Schedule(60, 2, 5e-3), best_device()).run(60)
    assert figures["tone_error"] < 0.8 * before


@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA's kernels are not deterministic")
def test_a_resumed_loop_ends_where_an_unbroken_one_does():
    (unbroken, whole), (_, first_half), (resumed, second_half) = (fcgan_loop(8) for _ in range(3))
    list(whole.run(4))
    next(first_half.run(4))
    second_half.load_state_dict(first_half.state_dict())
    assert [figures["step"] for figures in second_half.run(4)] == [8]
    torch.testing.assert_close(
        resumed.generator.state_dict(), unbroken.generator.state_dict(), rtol=0, atol=0
    )


@pytest.mark.s3
def test_two_workers_train_to_s3_and_a_second_call_resumes(cluster, photos, s3):
    astronaut().save(photos / "eileen.png")
    (photos / "broken.jpg").write_bytes(b"broken")
    news = []
    options = {"schedule": Schedule(4, 4, 1e-3), "resources": Resources(workers=2), "listener": news.append}
    trained = train_fcgan([photos], s3, **options)
    assert "broken.jpg: not an image" in news[0]
    assert [figures["step"] for figures in news[1:]] == [1, 2, 3, 4]
    weights = read_file(trained.weights)
    assert load(weights, CompactGenerator).tail.weight.abs().sum() > 0
    large = Processor(tasks="upscale", upscale_weights=trained.weights).process(portrait()).upscaled
    assert psnr(large, portrait().resize(large.size)) > 25

    news.clear()
    assert train_fcgan([photos], s3, **options) == trained
    assert len(news) == 1
    assert open_store(s3).read("weights.safetensors") == weights
    with pytest.raises(UsageError, match="differs in steps"):
        train_fcgan([photos], s3, schedule=Schedule(5, 4, 1e-3))


def test_the_command_trains_a_sketch_network_that_runs(cluster, faces, vgg_file, photos, tmp_path):
    mask = Image.new("L", FRAME)
    ImageDraw.Draw(mask).ellipse((10, 10, 190, 290), 255)
    for folder in ("faces", "sketches", "masks", "unpaired-masks"):
        (tmp_path / folder).mkdir()
    for number, face in enumerate(faces):
        face.save(tmp_path / f"faces/{number}.jpg")
        drawn(face).save(tmp_path / f"sketches/{number}.png")
        mask.save(tmp_path / f"masks/{number}.png")
    faces[0].save(tmp_path / "faces/alone.jpg")
    Image.new("L", (8, 8), 255).save(tmp_path / "unpaired-masks/grace.png")
    arguments = "faces sketches --masks masks --unpaired photos --unpaired-masks unpaired-masks --out out"
    finished = limner(
        "train",
        "sketch",
        *arguments.split(),
        "--steps",
        3,
        "--batch-size",
        2,
        "--vgg",
        vgg_file,
        cwd=tmp_path,
    )
    assert (finished.returncode, finished.stderr) == (0, "")
    assert "alone.jpg: nothing of that name in" in finished.stdout
    assert "step 3/3" in finished.stdout
    processor = Processor(tasks="sketch", sketch_weights=tmp_path / "out/weights.safetensors")
    assert np.asarray(processor.process(portrait()).sketches[0]).min() < 255


def test_too_little_data_is_said_plainly(cluster, vgg_file, photos, tmp_path):
    with pytest.raises(LimnerError, match=r"^training stopped: training needs two photos.*found 1$"):
        train_fcgan([photos], tmp_path / "out")
    (tmp_path / "sketches").mkdir()
    portrait().save(tmp_path / "sketches/other.png")
    with pytest.raises(LimnerError, match="no photo has a partner"):
        train_sketch(photos, tmp_path / "sketches", tmp_path / "out", vgg=vgg_file)
