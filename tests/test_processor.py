import subprocess
import sys

import numpy as np
import pytest
import ray.data
import torch
from PIL import Image
from support import astronaut, difference, no_face, opened, pair, portrait, psnr, saved

from limner.pipelines import PhotoError, Processor, UsageError


def test_every_kind_of_input_gives_the_same_result(processor, tmp_path):
    portrait().save(path := tmp_path / "grace.png")
    first, *others = map(processor.process, [portrait(), np.asarray(portrait()), saved(portrait()), path])
    assert [sketch.size for sketch in first.sketches] == [(200, 250)]
    for other in others:
        assert other.faces == first.faces
        assert difference(other.upscaled, first.upscaled).max() == 0
        assert difference(other.sketches[0], first.sketches[0]).max() == 0


def test_a_result_does_not_depend_on_its_batch(processor):
    images = [image.resize((100, 120)) for image in (portrait(), no_face(), astronaut())]
    for image, batched in zip(images, processor.process_many(images), strict=True):
        alone = processor.process(image)
        assert psnr(alone.upscaled, batched.upscaled) > 50
        assert alone.sketches == batched.sketches


def test_a_sketch_does_not_depend_on_the_workers_threads(processor):
    threads, sketches = torch.get_num_threads(), []
    for count in (1, 3):
        torch.set_num_threads(count)
        sketches.append(processor.process(portrait().resize((86, 100))).sketches)
    torch.set_num_threads(threads)
    assert sketches[0] == sketches[1] != []


def test_options_choose_among_the_faces(processor):
    large, small = processor.process(pair()).faces
    between = round((large.box[3] - large.box[1] + small.box[3] - small.box[1]) / 2)
    for options in ({"largest_face": True}, {"min_face": between}):
        (face,) = Processor(tasks="sketch", **options).process(pair()).faces
        assert face.box[0] > 216
    tiny = astronaut().resize((43, 50), Image.LANCZOS)
    assert len(Processor(tasks="sketch", min_face=14).process(tiny).sketches) == 1


def test_a_sketch_for_print_is_the_same_drawing_with_sharper_strokes(processor):
    (usual,), (large,) = (one.process(portrait()).sketches for one in (processor, Processor(sketch_scale=4)))
    assert (large.mode, large.size) == ("L", (800, 1000))
    assert psnr(large.resize(usual.size), usual) > 30
    edges = [np.diff(np.asarray(one, float)).var() for one in (large, usual.resize(large.size))]
    assert edges[0] > 1.2 * edges[1]


def test_aligned_photos_are_drawn_without_a_search():
    result = Processor(tasks="sketch", aligned=True).process(no_face())
    assert (len(result.sketches), result.faces, result.upscaled) == (1, [], None)


@pytest.mark.parametrize("given", [b"", b"words", np.zeros((4, 4)), np.zeros((0, 4), np.uint8), 7])
def test_what_is_no_photo_is_refused(processor, given):
    with pytest.raises(PhotoError):
        processor.process(given)


def test_a_batch_needs_photos(processor):
    with pytest.raises(UsageError, match="has path"):
        processor({"path": ["a.jpg"]})


def test_it_needs_neither_ray_nor_boto3():
    program = "import sys, limner.pipelines as p; p.Processor(); print({'ray', 'boto3'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_it_fits_map_batches(cluster):
    given = {"face": saved(portrait(), "JPEG"), "broken": b"words", "shuttle": saved(no_face())}
    dataset = ray.data.from_items([{"name": name, "bytes": data} for name, data in given.items()])
    mapped = dataset.map_batches(Processor, batch_size=2, compute=ray.data.ActorPoolStrategy(size=1))
    rows = {row["name"]: row for row in mapped.take_all()}
    assert opened(rows["face"]["upscaled"]).size == (688, 800)
    assert [len(rows[name]["sketches"]) for name in given] == [1, 0, 0]
    assert [rows[name]["error"] for name in given] == [None, "not an image in a supported format", None]
