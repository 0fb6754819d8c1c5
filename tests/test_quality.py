"""Scores of what the command writes, on third-party data that is not part of the project."""

import json
import subprocess
import sys

import pytest
from PIL import Image
from support import SHARED, limner, psnr, rows

from limner.pipelines import Style, build_bank, evaluate_sketches, run
from limner.pipelines.reader import read_photo, to_image

pytestmark = pytest.mark.usefixtures("data", "cluster")


def score(*arguments):
    printed = subprocess.check_output([sys.executable, SHARED / "tools/score.py", *arguments], text=True)
    return printed and json.loads(printed)


def test_cuhk_sketches_are_recognised_and_look_drawn(data, tmp_path):
    pytest.importorskip("timm", reason="the scorer needs timm")
    test = data / "cufs/cuhk-test"
    assert limner("run", test / "photos", tmp_path, "--aligned", "--tasks", "sketch").returncode == 0
    scores = score("sketches", test / "sketches", tmp_path / "sketches")
    assert scores["rank1"] >= 91
    assert scores["stroke"] <= 10.5
    assert scores["ssim"] >= 0.6


def test_the_paper_method_is_recognised_and_beats_its_content_image(data, tmp_path):
    """On the AR faces, because the hundred CUHK ones take five minutes."""
    pytest.importorskip("timm", reason="the scorer needs timm")
    train, test = data / "cufs/train", data / "cufs/ar-test"
    assert build_bank(train / "photos", train / "sketches", tmp_path / "bank", aligned=True).pairs == 188
    scores = {}
    for name, style in (("whole", Style()), ("content", Style(style_weight=0, component_weight=0))):
        options = {"tasks": "sketch", "aligned": True, "engine": "pcf", "bank": tmp_path / "bank"}
        run(test / "photos", tmp_path / name, style=style, **options)
        scores[name] = score("sketches", test / "sketches", tmp_path / name / "sketches")
    assert scores["whole"]["rank1"] == 100
    assert scores["whole"]["stroke"] < scores["content"]["stroke"] / 2


def test_evaluation_gives_the_published_results_their_known_scores(data):
    test = data / "cufs/cuhk-test"
    (scores,) = evaluate_sketches(test / "sketches", test / "published/pcf-authors")
    assert (scores.rank1, scores.rank5, scores.rank10) == (87, 97, 99)
    assert (round(scores.ssim, 3), round(scores.texture_distance, 1)) == (0.613, 12.6)


@pytest.mark.parametrize(("options", "least"), [([], 29.2), (["--jpeg", "75"], 26.2)], ids=["clean", "jpeg"])
def test_celeba_enlargements_are_faithful(data, tmp_path, options, least):
    score("shrink", data / "celeba/test", tmp_path / "small", *options)
    assert (
        limner(
            "run", tmp_path / "small", tmp_path / "out", "--tasks", "upscale", "--format", "png"
        ).returncode
        == 0
    )
    assert score("upscales", data / "celeba/test", tmp_path / "out/upscaled")["psnr"] >= least


def test_a_real_archive_is_enlarged_and_sketched(data, tmp_path):
    summary = run(data / "congress/archive", tmp_path)
    assert summary.upscaled == 1000
    assert summary.no_face <= 50


def test_groups_are_drawn_and_dogs_are_not(data, tmp_path):
    run(data / "groups", tmp_path, tasks="sketch")
    found = {name: len(row.sketches) for name, row in rows(tmp_path).items()}
    assert 40 <= sum(count for name, count in found.items() if name.startswith("200")) <= 48
    assert found["dogs.jpg"] == 0


def check_enlarged(small, large, name):
    assert (large.width, large.height) == (4 * small.width, 4 * small.height), name
    coarse = [to_image(photo.on_white()) for photo in (small, large)]
    # Cells of several source pixels: the enlargement moves colour across the edge of a single one.
    cells = [min(4, max(1, side // 4)) for side in (small.width, small.height)]
    assert psnr(*(image.convert("RGB").resize(cells, Image.BOX) for image in coarse)) > 20, name


def check_formats(source, dest):
    for name, row in rows(dest).items():
        if name == "pillow/g4-multi.tiff":  # Three pages of 15 megapixels.
            assert row.reason.endswith("is over the limit of 400 megapixels")
            continue
        assert row.upscaled, row.reason
        small, large = (read_photo(path.read_bytes()) for path in (source / name, dest / row.upscaled))
        for pages in zip(small.pages, large.pages, strict=True):
            check_enlarged(*pages, name)


def test_every_format_comes_out_like_its_source(data, tmp_path):
    assert run(data / "formats", tmp_path, tasks="upscale").failed == 0
    check_formats(data / "formats", tmp_path)
