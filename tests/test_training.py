"""The loop and the recipes, without Ray."""

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import astronaut, drawn, pair, portrait

from limner.cluster.storage import open_store
from limner.models.compact_generator import CompactGenerator
from limner.models.content_net import ContentNet
from limner.models.discriminator import Discriminator, next_k
from limner.models.paper_generator import PaperGenerator
from limner.models.precision import best_device
from limner.models.resnet import ResnetStages
from limner.models.sketch_net import SketchNet
from limner.pipelines import Fcgan, Schedule
from limner.pipelines.training.batches import Batches
from limner.pipelines.training.content import ContentRecipe
from limner.pipelines.training.fcgan import AdversarialRecipe, FcganRecipe
from limner.pipelines.training.loop import Loop
from limner.pipelines.training.muon import Muon
from limner.pipelines.training.portraits import from_pair
from limner.pipelines.training.recipe import Validation
from limner.pipelines.training.shelf import Shelf
from limner.pipelines.training.sketch import SketchRecipe
from limner.pipelines.training.split import Split


def photos_in_memory():
    return [portrait(), astronaut(), pair()]


def gan_loop(steps, weight=0.5):
    torch.manual_seed(0)
    recipe = AdversarialRecipe(photos_in_memory(), PaperGenerator(4), Fcgan("paper", 4, weight))
    return recipe, Loop(recipe, Schedule(steps, 2, 3e-3), best_device())


def test_the_enlarger_learns_to_beat_bicubic():
    torch.manual_seed(0)
    recipe = FcganRecipe(photos_in_memory(), CompactGenerator((16, 24), (0, 1), (1,)))
    assert abs(recipe.validate().scores["db_over_bicubic_clean"]) < 1e-3
    (report,) = Loop(recipe, Schedule(150, 4, 3e-3), best_device()).run(150)
    assert report.figures["db_over_bicubic_clean"] > 0.3


def test_muon_steps_as_torchs_does():
    torch.manual_seed(0)
    kernels = [torch.randn(8, 6, 3, 3) for _ in range(2)]
    matrices, first = [kernel.flatten(1).clone() for kernel in kernels], torch.stack(kernels).flatten(2)
    ours = Muon(kernels)
    ours.param_groups[0]["lr"] = 0.1
    theirs = torch.optim.Muon(matrices, 0.1, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        for kernel, matrix in zip(kernels, matrices, strict=True):
            kernel.grad = torch.randn_like(kernel)
            matrix.grad = kernel.grad.flatten(1).clone()
        ours.step()
        theirs.step()
    wanted = torch.stack(matrices)
    assert (torch.stack(kernels).flatten(2) - wanted).norm() < 0.05 * (wanted - first).norm()


def test_the_papers_networks_have_its_layers():
    generator, sides = PaperGenerator(), []
    for layer in generator.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.ConvTranspose2d):
            layer.register_forward_pre_hook(lambda _, given: sides.append(tuple(given[0].shape[1:3])))
    assert generator(torch.zeros(1, 3, 32, 32, dtype=torch.uint8)).shape == (1, 3, 128, 128)
    down = [(3, 128), (64, 64), (128, 32), (256, 16), (512, 8), (512, 4)]
    assert sides == [*down, (512, 2), (1024, 4), (1024, 8), (512, 16), (256, 32), (128, 64)]
    assert sum(parameter.ndim == 4 for parameter in Discriminator(4).parameters()) == 10


def test_k_and_the_convergence_measure_follow_the_papers_equations():
    k = 0
    for figures in (report.figures for report in gan_loop(3)[1].run(1)):
        balance = 0.5 * figures["real_loss"] - figures["generator_loss"]
        k = max(0, k + 0.001 * balance)
        assert figures["k"] == pytest.approx(k)
        assert figures["convergence"] == pytest.approx(figures["real_loss"] + abs(balance))
    assert next_k(0.5, real_loss=0.4, generator_loss=0.1) == pytest.approx(0.5001)


def test_the_adversarial_weight_reaches_only_the_generator():
    gradients = []
    for weight in (0, 1):
        recipe, _ = gan_loop(1, weight)
        recipe.state["k"] = 0.5
        batch = [part.to(best_device()) for part in Batches(recipe, 0, range(2))[1]]
        recipe.losses(recipe.networks, batch)["loss"].backward()
        gradients.append([network.body.tail.weight.grad for network in recipe.networks])
    (generator_without, discriminator_without), (generator_with, discriminator_with) = gradients
    assert not torch.allclose(generator_without, generator_with)
    torch.testing.assert_close(discriminator_without, discriminator_with)


@pytest.mark.parametrize(("optimiser", "rate"), [("muon", 5e-3), ("adadelta", 1.0)])
def test_the_content_network_learns_the_artists_lines(faces, optimiser, rate):
    torch.manual_seed(0)
    recipe = ContentRecipe([from_pair(face, drawn(face)) for face in faces[::-1]], ContentNet(4))
    before = recipe.validate().scores["validation_loss"]
    (report,) = Loop(recipe, Schedule(120, 2, rate, optimiser=optimiser), best_device()).run(120)
    assert report.figures["validation_loss"] < 0.9 * before


def test_the_sketch_network_learns_the_artists_way(faces, resnet_file):
    torch.manual_seed(0)
    network = SketchNet((8, 16), (0, 1), (1,))
    resnet = ResnetStages(safetensors.torch.load_file(resnet_file))
    recipe = SketchRecipe([from_pair(face, drawn(face)) for face in faces[::-1]], [], network, resnet)
    before = recipe.validate().scores["validation_loss"]
    (report,) = Loop(recipe, Schedule(60, 2, 5e-3), best_device()).run(60)
    assert report.figures["validation_loss"] < 0.8 * before


@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA's kernels are not deterministic")
def test_a_resumed_loop_ends_where_an_unbroken_one_does():
    (unbroken, whole), (_, first_half), (resumed, second_half) = (gan_loop(8) for _ in range(3))
    list(whole.run(4))
    next(first_half.run(4))
    second_half.load_state_dict(first_half.state_dict())
    assert [report.figures["step"] for report in second_half.run(4)] == [8]
    assert resumed.state == unbroken.state
    for one, other in zip(resumed.networks, unbroken.networks, strict=True):
        torch.testing.assert_close(one.state_dict(), other.state_dict(), rtol=0, atol=0)


def test_a_length_in_minutes_is_used_up_once():
    recipe, _ = gan_loop(1)
    loops = [Loop(recipe, Schedule(None, 2, 1e-3, minutes=0.005), best_device()) for _ in range(2)]
    *earlier, last = (report.figures["progress"] for report in loops[0].run(1))
    assert all(progress < 1 for progress in earlier)
    assert last == 1
    loops[1].load_state_dict(loops[0].state_dict())
    assert list(loops[1].run(1)) == []


def test_only_a_lower_validation_loss_is_the_best(monkeypatch):
    recipe, loop = gan_loop(4)
    losses = iter([2, 1, 3, 0])
    monkeypatch.setattr(recipe, "validate", lambda: Validation({"validation_loss": next(losses)}, []))
    assert [report.is_best for report in loop.run(1)] == [True, True, False, True]


@given(st.lists(st.booleans(), min_size=2, max_size=60))
def test_what_is_held_out_or_unusable_is_never_trained_on(is_usable):
    items = [index if usable else None for index, usable in enumerate([True, True, *is_usable])]
    split, rng = Split(items, "two", most_held=3), np.random.default_rng(0)
    picked = {split.pick(rng) for _ in range(1000)}
    assert 1 <= len(split.held) <= 3
    assert picked == set(items) - {None, *split.held}


def test_a_shelf_keeps_only_what_it_has_room_for(photos):
    store, prepared = open_store(photos), []
    room = 4 * portrait().width * portrait().height
    shelf = Shelf([[(store, "grace.jpg")]] * 3, lambda photo: prepared.append(1) or photo, print, room)
    assert list(shelf) == list(shelf)
    assert len(prepared) == 3 + 2


def test_training_brings_dead_units_back():
    torch.manual_seed(0)
    generator = CompactGenerator((8, 8), (1, 1), (1,))
    layer, activity = generator.body.encoders[1][0].first, []
    layer.bias.data -= 1
    layer.register_forward_hook(lambda *call: activity.append((call[-1] > 0).float().mean().item()))
    recipe = FcganRecipe([portrait(), astronaut()], generator)
    list(Loop(recipe, Schedule(80, 2, 0.01), torch.device("cpu")).run(80))
    assert activity[0] < 0.001
    assert activity[-2] > 0.02
