import json

import pytest
import safetensors.torch
import torch
from PIL import Image, ImageFilter
from support import limner
from torchvision.models import resnet18

from limner.models.sketch_scores import frechet_distance
from limner.pipelines import LimnerError, evaluate_sketches


@pytest.fixture(scope="module")
def resnet_file(tmp_path_factory):
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("resnet") / "resnet.safetensors"
    safetensors.torch.save_file(resnet18().state_dict(), path)
    return path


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
