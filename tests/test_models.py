import pickle
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import EXAMPLES, astronaut, difference, no_face, pair, portrait, psnr
from torchvision.ops import nms

from limner.models.alignment import align
from limner.models.compact_generator import CompactGenerator
from limner.models.enlarger import Enlarger
from limner.models.face_finder import FaceFinder, _best_of_overlapping
from limner.models.int8 import Int8Convolution, _rounded
from limner.models.mtcnn import Stage
from limner.models.precision import for_inference, has_int8
from limner.models.sketch_net import SketchNet
from limner.models.sketcher import Sketcher
from limner.models.weights import shipped
from limner.models.weights.format import WeightsError, describe, dump, load

CPU = torch.device("cpu")
needs_int8 = pytest.mark.skipif(not has_int8(CPU), reason="needs a CPU with AVX2")


@pytest.fixture(scope="module")
def finder():
    return FaceFinder(CPU)


def enlarger(dtype=torch.float32, tile=None):
    return Enlarger(load(shipped("upscale"), CompactGenerator), CPU, dtype, tile)


@pytest.mark.parametrize(("name", "side"), [("RNet", 24), ("ONet", 48), ("PNet", 12)])
def test_mtcnn_stages_equal_the_librarys(name, side, monkeypatch):
    from facenet_pytorch.models import mtcnn

    monkeypatch.setattr(torch, "load", partial(torch.load, weights_only=False))  # For its own old files.
    crops = torch.from_numpy(np.stack([image.resize((side, side)) for image in (portrait(), astronaut())]))
    *geometry, chances = getattr(mtcnn, name)()(((crops - 127.5) / 128).permute(0, 3, 1, 2).contiguous())
    our_chances, our_geometry = Stage(name.lower(), CPU)(crops)
    torch.testing.assert_close(our_chances.flatten(), chances[:, 1].flatten(), atol=1e-4, rtol=0)
    torch.testing.assert_close(our_geometry.flatten(1), torch.cat(geometry, 1).flatten(1), atol=1e-4, rtol=0)


def test_faces_come_largest_first(finder):
    grace, eileen = finder(pair())
    assert grace.box[0] > 216 > eileen.box[2]
    assert finder(no_face()) == finder(Image.new("RGB", (4700, 47))) == []


@pytest.mark.parametrize(("degrees", "scale"), [(0, 1), (15, 1), (-15, 0.3), (0, 3)])
def test_alignment_puts_the_eyes_in_place(finder, degrees, scale):
    photo = Image.open(EXAMPLES / "grace_hopper.jpg").rotate(degrees, Image.BICUBIC)
    photo = photo.resize((int(photo.width * scale), int(photo.height * scale)))
    frame, _ = align(photo.convert("L"), finder(photo)[0])
    (face,) = finder(Image.fromarray(frame))
    assert np.abs(np.subtract([face.left_eye, face.right_eye], [(75, 125), (125, 125)])).max() < 5


def test_the_enlarger_beats_bicubic_on_a_photo_that_it_never_saw():
    truth = Image.open(EXAMPLES / "astronaut.png")
    small = truth.resize((128, 128), Image.BICUBIC)
    (large,) = enlarger()([np.asarray(small)])
    assert psnr(large, truth) > psnr(small.resize(truth.size, Image.BICUBIC), truth) + 1.5


def test_tiles_leave_no_seams():
    pixels = np.asarray(portrait())
    (whole,), (tiled,) = enlarger()([pixels]), enlarger(tile=64)([pixels])
    assert psnr(whole, tiled) > 55
    assert difference(whole, tiled).max() <= 10


@needs_int8
@given(st.sampled_from([1, 3]), st.integers(1, 9), st.integers(1, 9), st.integers(0, 99))
def test_int8_follows_any_weights_and_any_photo(channels, rows, columns, seed):
    torch.manual_seed(seed)
    network = CompactGenerator((8 + seed % 9, 16, 24), (1, 2, 1), (1, seed % 2))
    torch.nn.init.normal_(network.tail.weight, std=0.1)
    small = torch.randint(1 + 85 * (seed % 4), (1, channels, 4 * rows, 4 * columns), dtype=torch.uint8)
    wanted, ready = network(small).detach(), for_inference(network, CPU, torch.int8)
    made = ready(small)
    assert 0 < (made - wanted).norm() < 0.05 * wanted.norm()
    assert torch.equal(pickle.loads(pickle.dumps(ready))(small), made)


@needs_int8
@given(st.sampled_from([(1, 1), (2, 2), (3, 1)]), st.integers(0, 254), st.sampled_from([2, 7, 200]))
def test_an_int8_convolution_of_whole_levels_is_exact_to_its_edges(geometry, zero, height):
    (side, stride), seeded = geometry, torch.Generator().manual_seed(zero)
    weight, bias = torch.randint(-63, 64, (8, 32, side, side), generator=seeded).float(), torch.arange(8.0)
    image = torch.randint(255, (1, 32, height, 100), generator=seeded).float()
    weight[:, 0, 0, 0], image[0, 0, 0, :2] = 63, torch.tensor([0, 254])
    wanted = torch.conv2d((image - zero).double(), weight.double(), bias.double(), stride, (side - 1) // 2)
    assert (Int8Convolution(weight, bias, stride)(image - zero) - wanted).abs().max() < 1


@given(st.integers(1, 3), st.integers(0, 99))
def test_rounded_kernels_keep_their_sums(side, seed):
    exact = torch.rand(4, 5, side, side, generator=torch.Generator().manual_seed(seed)) * 126 - 63
    errors = _rounded(exact) - exact
    assert not _rounded(exact).frac().any()
    assert errors.abs().max() < 1
    assert errors.sum((2, 3)).abs().max() <= 0.501


@needs_int8
def test_int8_enlarges_as_well_as_fp32_whatever_the_batch():
    truth = Image.open(EXAMPLES / "astronaut.png")
    small = np.asarray(truth.resize((128, 128), Image.BICUBIC))
    (exact,), (alone,) = enlarger()([small]), enlarger(torch.int8)([small])
    assert abs(psnr(exact, truth) - psnr(alone, truth)) < 0.05
    assert np.array_equal(enlarger(torch.int8)([small // 4, small])[1], alone)


@needs_int8
def test_int8_draws_what_fp32_does(faces):
    sketchers = (
        Sketcher(load(shipped("sketch"), SketchNet), CPU, kind) for kind in (torch.float32, torch.int8)
    )
    assert psnr(*(sketcher([align(faces[0], None)])[0] for sketcher in sketchers)) > 35


@given(st.integers(0, 300), st.sampled_from([0.5, 0.7]), st.integers(0, 99))
def test_overlapping_boxes_are_thinned_as_by_torchvision(count, most, seed):
    rng = np.random.default_rng(seed)
    corners, scores = rng.uniform(0, 60, (count, 2)), rng.uniform(size=count)
    boxes = np.hstack([corners, corners + rng.uniform(5, 60, (count, 2))])
    wanted = nms(torch.from_numpy(boxes), torch.from_numpy(scores), most)
    assert _best_of_overlapping(boxes, scores, most) == wanted.tolist()


def test_bf16_is_as_good_as_fp32():
    pixels = np.asarray(portrait())
    assert psnr(enlarger()([pixels])[0], enlarger(torch.bfloat16)([pixels])[0]) > 48


def test_a_sketch_is_pencil_on_paper_and_is_of_its_own_face(processor):
    grace, eileen = (np.asarray(processor.process(image).sketches[0]) for image in (portrait(), astronaut()))
    for sketch in (grace, eileen):
        eyes, cheeks = sketch[120:130, 68:82], sketch[150:165, 62:78]
        assert eyes.mean() < cheeks.mean() - 30
        assert np.percentile(sketch, 90) > 235
    again = processor.process(portrait().convert("L").point(lambda level: 40 + level * 0.6)).sketches[0]
    assert difference(grace, again).mean() < 0.7 * difference(grace, eileen).mean()


def test_shipped_weights_are_small_and_survive_a_round_trip():
    assert sum(len(shipped(name)) for name in ("sketch", "content", "upscale")) < 10**7
    network = load(shipped("sketch"), SketchNet)
    torch.testing.assert_close(load(dump(network, {}), SketchNet).state_dict(), network.state_dict())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-10], "damaged"),
        (lambda data: data.replace(rb"\"format\": 1", rb"\"format\": 9"), "needs a newer Limner"),
        (lambda data: shipped("upscale"), "for a compact-generator"),
    ],
)
def test_wrong_weights_are_refused(change, message):
    with pytest.raises(WeightsError, match=message):
        describe(change(shipped("sketch")), "sketch-net")
