import json

import pytest
import torch
from PIL import Image, ImageFilter
from support import astronaut, limner, portrait, psnr

from limner.models.sketch_losses import frechet_distance
from limner.pipelines import LimnerError, evaluate_sketches, evaluate_upscales


def test_the_command_tells_a_copy_from_a_blur_and_from_other_faces(studio, resnet_file, tmp_path):
    for folder in ("blurred", "mixed"):
        (tmp_path / folder).mkdir()
    for number in range(3):
        sketch = Image.open(studio / f"sketches/{number}.png")
        sketch.filter(ImageFilter.GaussianBlur(1.5)).save(tmp_path / f"blurred/{number}.jpg.0.png")
        sketch.save(tmp_path / f"mixed/{(number + 1) % 3}.png")
    arguments = studio / "sketches", studio / "sketches", "blurred", "mixed", "--resnet", resnet_file
    finished = limner("eval", "sketches", *arguments, "--json", "--sheet", "sheet.png", cwd=tmp_path)
    copy, blurred, mixed = json.loads(finished.stdout)
    assert (copy["rank1"], copy["ssim"], copy["texture_distance"]) == (100, 1, 0)
    assert (blurred["rank1"], mixed["rank1"], mixed["rank5"]) == (100, 0, 100)
    assert mixed["ssim"] < blurred["ssim"] < 1
    assert blurred["texture_distance"] > 1 > mixed["texture_distance"]
    assert Image.open(tmp_path / "sheet.png").size == (600, 4 * 272)


def test_a_missing_result_is_named(studio, photos):
    with pytest.raises(LimnerError, match=r"3 of the artist's sketches have no result; for one, .*0.png"):
        evaluate_sketches(studio / "sketches", photos)


def test_frechet_distance_of_known_gaussians():
    one, other = (torch.zeros(2), torch.eye(2)), (torch.tensor([3.0, 0]), torch.diag(torch.tensor([4.0, 9])))
    assert frechet_distance(one, other) == pytest.approx(9 + 1 + 4)


@pytest.fixture
def originals(tmp_path):
    for folder, kernel in (("originals", None), ("lanczos", Image.LANCZOS), ("nearest", Image.NEAREST)):
        (tmp_path / folder).mkdir()
        for name, photo in (("grace", portrait()), ("eileen", astronaut().convert("L"))):
            if kernel is None:
                photo.save(tmp_path / folder / f"{name}.png")
            else:
                small = photo.resize((photo.width // 4, photo.height // 4))
                small.resize(photo.size, kernel).save(tmp_path / folder / f"{name}.jpg.png")
    return tmp_path / "originals"


def test_enlargements_are_scored_beside_bicubic(originals, tmp_path):
    arguments = ["originals", "lanczos", "nearest", "originals", "--json", "--sheet", "sheet.png"]
    finished = limner("eval", "upscales", *arguments, cwd=tmp_path)
    bicubic, lanczos, nearest, same = json.loads(finished.stdout)
    truths = (portrait(), astronaut().convert("L"))
    plain = [psnr(one, one.resize((one.width // 4, one.height // 4)).resize(one.size)) for one in truths]
    assert bicubic["psnr"] == pytest.approx(sum(plain) / 2, abs=0.01)
    assert lanczos["over_bicubic"] > 0 > nearest["over_bicubic"]
    assert nearest["ssim"] < bicubic["ssim"] < same["ssim"] == 1
    assert Image.open(tmp_path / "sheet.png").width == 2 * astronaut().width


def test_an_enlargement_of_another_size_is_named(originals, tmp_path):
    astronaut().save(tmp_path / "nearest/grace.jpg.png")
    with pytest.raises(LimnerError, match=r"grace.png is 172x200, but 216x252 from .*nearest"):
        evaluate_upscales(originals, tmp_path / "nearest")
