"""The pcf engine through the job, on real Ray."""

import shutil

import numpy as np
import pytest
from support import ROOT, difference, limner, no_face, opened, pictures, portrait, psnr

from limner.pipelines import LimnerError, Processor, Style, run

QUICK = Style(evaluations=2)


def sketched(bank, style=QUICK, **options):
    return (
        Processor(tasks="sketch", engine="pcf", bank=bank, style=style, **options)
        .process(portrait())
        .sketches[0]
    )


def test_the_job_draws_as_the_processor_does_and_notices_a_new_style(cluster, bank, tmp_path):
    source, dest = tmp_path / "photos", tmp_path / "out"
    source.mkdir()
    portrait().save(source / "grace.png")
    no_face().save(source / "shuttle.png")
    finished = limner("run", source, dest, "--engine", "pcf", "--bank", bank, "--evaluations", 2)
    assert finished.returncode == 0, finished.stderr
    made = pictures(dest)
    assert sorted(made) == ["sketches/grace.png.0.png", "upscaled/grace.png", "upscaled/shuttle.png"]
    assert psnr(opened(made["sketches/grace.png.0.png"]), sketched(bank)) > 35

    moved = shutil.copytree(bank, tmp_path / "moved")
    assert run(source, dest, engine="pcf", bank=moved, style=QUICK).up_to_date == 2
    (moved / "columns/0000-0.safetensors").write_bytes(b"damaged")
    with pytest.raises(LimnerError, match=r"0000-0.safetensors is damaged"):
        run(source, dest, engine="pcf", bank=moved, style=Style(radius=1))
    assert pictures(dest) == made


def test_the_style_weights_decide_how_far_it_leaves_the_content_image(bank):
    content = sketched(bank, Style(style_weight=0, component_weight=0))
    free, held = (sketched(bank, Style(content_weight=weight, evaluations=4)) for weight in (0, 100))
    assert difference(held, content).mean() < 0.8 * difference(free, content).mean()


@pytest.mark.parametrize("network", ["sketch", "content"])
def test_what_lies_beyond_the_photo_stays_paper(bank, network):
    weights = ROOT / f"models/weights/{network}.safetensors"
    processor = Processor(tasks="sketch", engine="pcf", bank=bank, style=QUICK, sketch_weights=weights)
    (sketch,) = processor.process(portrait().crop((50, 0, 172, 200))).sketches
    assert np.asarray(sketch)[:, :15].mean() > 235


def test_a_bank_trains_a_content_network_that_runs(cluster, bank, tmp_path):
    options = "--steps", 2, "--batch-size", 2, "--optimiser", "adadelta"
    finished = limner("train", "content", bank / "photos", bank / "sketches", "--out", tmp_path, *options)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert (
        difference(sketched(bank, sketch_weights=tmp_path / "weights.safetensors"), sketched(bank)).mean() > 5
    )
