import json
import shutil
import sys

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image, ImageDraw
from support import EXAMPLES, difference, drawn, files, limner, no_face, portrait, vgg_layers

from limner.pipelines import LimnerError, Processor, UsageError, build_bank
from limner.pipelines.scans import clean_sketch


def test_the_command_aligns_both_sides_and_names_what_it_leaves_out(faces, tmp_path):
    torch.save(vgg_layers("E").state_dict(prefix="features."), tmp_path / "vgg19.pth")
    tilted = Image.open(EXAMPLES / "grace_hopper.jpg").rotate(10, Image.BICUBIC).convert("L")
    for folder, grace in (("photos", portrait()), ("sketches", tilted)):
        (tmp_path / folder).mkdir()
        grace.save(tmp_path / folder / "grace.png")
        no_face().save(tmp_path / folder / "shuttle.png")
    portrait().save(tmp_path / "photos/alone.png")
    finished = limner("bank", "build", "photos", "sketches", "bank", "--vgg", "vgg19.pth", cwd=tmp_path)
    assert (finished.returncode, finished.stderr) == (3, "")
    assert "alone.png: nothing of that name" in finished.stdout
    assert "shuttle.png: no face was found" in finished.stdout
    assert "1 pair in bank" in finished.stdout
    for folder in ("photos", "sketches"):
        stored = np.asarray(Image.open(tmp_path / "bank" / folder / "0000-grace.png"))
        middles = (face[100:200, 60:140].ravel() for face in (stored, np.asarray(faces[0])))
        assert np.corrcoef(*middles)[0, 1] > 0.8
    assert "features.28.weight" in safetensors.torch.load_file(tmp_path / "bank/vgg.safetensors")


@pytest.mark.s3
def test_a_bank_on_s3_from_a_table_is_the_same_bank(studio, bank, vgg_file, s3, tmp_path):
    (tmp_path / "pairs.csv").write_text("photo,sketch\n0.png,0.png\n1.png,1.png\n2.png,2.png\n")
    options = {"aligned": True, "vgg": vgg_file, "pairs": tmp_path / "pairs.csv"}
    assert build_bank(studio / "photos", studio / "sketches", s3, **options).left_out == []
    assert files(s3) == files(bank)


def test_black_wedges_and_grey_paper_are_cleaned_off(faces):
    sketch = drawn(faces[0]).point(lambda level: 60 + level * 195 / 255)
    scan = sketch.point(lambda level: level * 0.9)
    ImageDraw.Draw(scan).polygon([(0, 235), (200, 245), (200, 250), (0, 250)], 0)
    cleaned = np.asarray(clean_sketch(scan))
    assert cleaned[246:].min() == 255
    assert difference(cleaned[:230], np.asarray(sketch)[:230]).max() <= 3


def test_a_build_overwrites_only_one_that_was_stopped(studio, vgg_file, tmp_path):
    def build(place, **options):
        return build_bank(
            studio / "photos", studio / "sketches", place, aligned=True, vgg=vgg_file, **options
        )

    with pytest.raises(ZeroDivisionError):
        build(tmp_path, on_progress=lambda finished, total: 1 / 0)
    with pytest.raises(LimnerError, match="did not finish"):
        Processor(engine="pcf", bank=tmp_path)
    assert build(tmp_path).pairs == 3
    with pytest.raises(LimnerError, match="holds a bank already"):
        build(tmp_path)
    with pytest.raises(LimnerError, match="is not empty"):
        build(studio / "photos")


def test_what_is_no_vgg_or_not_aligned_is_refused(studio, vgg_file, photos, tmp_path):
    safetensors.torch.save_file({"other": torch.ones(1)}, tmp_path / "other.safetensors")
    for file, cause in (
        (tmp_path / "other.safetensors", "not VGG-16 or"),
        (photos / "grace.jpg", "not a file of"),
    ):
        with pytest.raises(UsageError, match=cause):
            build_bank(studio / "photos", studio / "sketches", tmp_path / "bank", vgg=file)
    with pytest.raises(LimnerError, match="172x200, and an aligned face is 4:5"):
        build_bank(photos, photos, tmp_path / "bank", aligned=True, vgg=vgg_file)


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def swap_for_vgg19(path):
    safetensors.torch.save_file(vgg_layers("E").state_dict(prefix="features."), path)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("columns/0001-1.safetensors", flip_a_bit, " is damaged"),
        ("sketches/0002-2.png", lambda path: path.unlink(), ": No such file"),
        ("vgg.safetensors", swap_for_vgg19, ".* not the VGG that this bank was made with"),
        ("bank.json", lambda path: path.write_text("{"), " is damaged"),
        (
            "bank.json",
            lambda path: path.write_text(json.dumps({"limner_bank_format": 2})),
            " .* newer Limner",
        ),
    ],
)
def test_a_damaged_bank_is_refused_by_name(bank, tmp_path, name, damage, cause):
    damage(shutil.copytree(bank, tmp_path / "bank") / name)
    with pytest.raises(LimnerError, match=f"{tmp_path}/bank/{name}{cause}"):
        Processor(engine="pcf", bank=tmp_path / "bank")


def test_without_faiss_the_error_names_the_extra(bank, monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    with pytest.raises(LimnerError, match=r"extra \[cpu\] or \[gpu\]"):
        Processor(engine="pcf", bank=bank)
