"""The parts of the pcf engine, against plain statements of the paper's equations."""

import numpy as np
import pytest
import torch
from support import drawn, vgg_layers
from torchvision.transforms.functional import pil_to_tensor

from limner.models.content_net import ContentNet, planes
from limner.models.lbfgs import minimise
from limner.models.style_loss import LAYER_WEIGHTS, StyleLoss, target_grams
from limner.models.stylise import stylise
from limner.models.vgg import Vgg, needed
from limner.models.weights import shipped
from limner.models.weights.format import load
from limner.pipelines.pcf import PcfSketcher
from limner.pipelines.settings import Settings


@pytest.fixture(scope="module")
def vgg():
    return Vgg(vgg_layers().state_dict(prefix="features."))


def tensor(image):
    return pil_to_tensor(image.resize((288, 288)))[None] / 255


def own_targets(vgg, sketch):
    """The columns of one whole sketch, cut without the product's help."""
    sides = (16, 8, 4, 2, 1)
    cells = (
        maps[0].unfold(1, side, side).unfold(2, side, side)
        for maps, side in zip(vgg(sketch), sides, strict=True)
    )
    return target_grams([layer.permute(1, 2, 3, 4, 0).flatten(0, 1) for layer in cells])


@pytest.mark.parametrize(("kind", "last"), [("D", 26), ("E", 30)])
def test_grey_vgg_equals_torchvisions(faces, kind, last):
    layers, grey = vgg_layers(kind), pil_to_tensor(faces[0].resize((64, 64)))[None] / 255
    expected = layers[:last](((grey - 0.449) / 0.226).expand(-1, 3, -1, -1))
    made = Vgg(needed(layers.state_dict(prefix="features.")))(grey)
    torch.testing.assert_close(made[-1], expected, atol=1e-3, rtol=1e-3)


def test_the_content_of_a_crop_is_that_crop_of_the_content(faces):
    network, inputs = load(shipped("content"), ContentNet).eval(), planes(pil_to_tensor(faces[0])[None])
    with torch.no_grad():
        whole, part = network(inputs), network(inputs[..., 100:162, 50:112])
    assert whole.shape == (1, 1, 250, 200)
    torch.testing.assert_close(part, whole[..., 100:150, 50:100], atol=1e-4, rtol=0)


def test_columns_are_cut_from_the_matched_sketches_own_feature_maps(bank, vgg):
    settings = Settings.from_options(tasks="sketch", engine="pcf", aligned=True, bank=bank)
    pairs = list(settings.bank.pairs())
    matches = np.random.default_rng(0).integers(0, 3 * 324, 324)
    sketcher = PcfSketcher(settings, pairs, torch.device("cpu"), torch.float32)
    maps = vgg(torch.from_numpy(np.stack([pair.sketch for pair in pairs]))[:, None] / 255)
    for columns, features, side in zip(sketcher._columns(matches), maps, (16, 8, 4, 2, 1), strict=True):
        corners = zip(matches // 324, matches % 324 // 18 * side, matches % 18 * side, strict=True)
        expected = torch.stack([features[pair, :, y : y + side, x : x + side] for pair, y, x in corners])
        assert (columns.permute(0, 3, 1, 2) - expected).norm() < 0.03 * expected.norm()


def test_the_loss_and_its_gradient_are_the_equations(faces, vgg):
    content, artists = tensor(faces[0]), tensor(drawn(faces[1]))
    sketch = (0.7 * content + 0.3 * artists).requires_grad_()

    def gram_error(ours, theirs):
        ours, theirs = (rows @ rows.T for rows in (ours[0].flatten(1), theirs[0].flatten(1)))
        return (ours - theirs).square().sum() / theirs.square().sum()

    maps = vgg(sketch)
    expected = 0.5 * (maps[0] - vgg(content)[0]).square().mean()
    for ours, theirs, weight, cell in zip(maps, vgg(artists), LAYER_WEIGHTS, (16, 8, 4, 2, 1), strict=True):
        region = np.s_[..., 8 * cell : 14 * cell, 7 * cell : 11 * cell]
        expected += weight * (2 * gram_error(ours, theirs) + 0.3 * gram_error(ours[region], theirs[region]))
    (slope,) = torch.autograd.grad(expected, sketch)
    loss, gradient = StyleLoss(vgg, content, [own_targets(vgg, artists)], (0.5, 2, 0.3))(sketch)
    assert loss.item() == pytest.approx(expected.item(), rel=1e-2)
    assert (gradient - slope).norm() < 1e-2 * slope.norm()


def test_lbfgs_solves_each_row_as_if_it_were_alone():
    torch.manual_seed(0)
    goals, steepness = torch.randn(3, 10), torch.rand(3, 10) * torch.tensor([[1], [100], [1e4]]) + 0.1

    def solved(rows):
        def objective(points):
            errors = points - goals[rows]
            return (steepness[rows] * errors**2).sum(1, keepdim=True), 2 * steepness[rows] * errors

        return minimise(objective, torch.zeros_like(goals[rows]), 40, 0.1)

    torch.testing.assert_close(solved([0, 1, 2]), goals, atol=1e-3, rtol=0)
    assert torch.equal(solved([0, 1, 2])[1:2], solved([1]))
    at_rest = minimise(lambda points: (torch.zeros(1, 1), 0 * points), torch.ones(1, 4), 5, 0.1)
    assert torch.equal(at_rest, torch.ones(1, 4))


def test_a_face_improves_and_does_not_depend_on_its_batch(faces, vgg):
    targets = [own_targets(vgg, tensor(drawn(face))) for face in faces]

    def first_of(*chosen):
        content = torch.cat([tensor(faces[index]) for index in chosen])
        loss = StyleLoss(vgg, content, [targets[index] for index in chosen], (0.03, 1, 0.1))
        made = stylise(loss, content, 3)
        assert (loss(made)[0] < loss(content)[0]).all()
        return made[0]

    assert (first_of(0, 1) - first_of(0)).abs().mean() < 0.1 / 255
