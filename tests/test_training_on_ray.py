"""Trainings on real Ray Train."""

import os
import signal
import sys

import numpy as np
import pytest
import ray.cloudpickle
import torch
from PIL import Image, ImageDraw
from support import astronaut, drawn, files, limner, pair, portrait, psnr
from torch.nn.utils import parameters_to_vector

from limner.cluster.storage import open_store, read_file
from limner.models.alignment import FRAME
from limner.models.precision import best_device
from limner.models.weights.format import describe
from limner.pipelines import (
    Fcgan,
    LimnerError,
    Processor,
    Resources,
    Schedule,
    UsageError,
    train_fcgan,
    train_sketch,
)
from limner.pipelines.listing import list_photos
from limner.pipelines.training.launch import launch
from limner.pipelines.training.loop import Loop
from limner.pipelines.training.sources import FcganSource

ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])  # Workers cannot import the tests.


SCHEDULE = Schedule(16, 4, 1e-3, optimiser="adam")


def weights_of(recipe):
    parameters = (one for network in recipe.networks for one in network.parameters())
    return parameters_to_vector(one.detach().cpu().contiguous() for one in parameters)


class Watched(FcganSource):
    """Each worker leaves its weights and k in `folder`, and the second kills itself once."""

    folder = None

    def recipe(self, on_skip):
        recipe, reports = super().recipe(on_skip), []
        validate = recipe.validate

        def watched():
            reports.append(rank := torch.distributed.get_rank())
            if reports == [1, 1, 1] and not (self.folder / "killed").exists():
                (self.folder / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            torch.save((weights_of(recipe), recipe.state["k"], len(reports)), self.folder / f"{rank}.pt")
            return validate()

        recipe.validate = watched
        return recipe


@pytest.fixture(scope="module")
def two_workers(cluster, tmp_path_factory):
    """The source, and what each worker left."""
    photos = tmp_path_factory.mktemp("photos")
    for number, photo in enumerate((portrait(), astronaut(), pair())):
        photo.save(photos / f"{number}.png")
    source = Watched([list_photos(open_store(photos))], Fcgan("paper", 4, 0.1), None)
    source.folder = tmp_path_factory.mktemp("watched")
    launch(source, open_store(source.folder / "out"), SCHEDULE, Resources(workers=2), print)
    return source, [torch.load(source.folder / f"{rank}.pt") for rank in range(2)]


def test_two_workers_end_with_identical_weights_and_k(two_workers):
    _, ((weights, k, _), (others_weights, others_k, _)) = two_workers
    assert torch.equal(weights, others_weights)
    assert k == others_k > 0


def test_two_workers_match_one_with_the_doubled_batch(two_workers):
    source, ((shared, shared_k, _), _) = two_workers
    torch.manual_seed(SCHEDULE.seed)
    recipe = FcganSource.recipe(source, print)
    first = weights_of(recipe)
    list(Loop(recipe, SCHEDULE, best_device()).run(SCHEDULE.steps))
    alone = weights_of(recipe)
    assert (shared - alone).norm() < 0.1 * (alone - first).norm()
    assert shared_k == pytest.approx(recipe.state["k"], rel=0.01)


def test_a_killed_workers_run_resumes_from_its_checkpoint(two_workers):
    source, left = two_workers
    assert (source.folder / "killed").exists()
    assert all(0 < reports_since_restart < 4 for *_, reports_since_restart in left)


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_the_papers_generator_enlarges_from_its_file(two_workers, mode):
    weights, photo = two_workers[0].folder / "out/weights.safetensors", portrait().convert(mode)
    large = Processor(tasks="upscale", upscale_weights=weights).process(photo).upscaled
    assert 30 < psnr(large, photo.resize((4 * photo.width, 4 * photo.height))) < 100


@pytest.mark.s3
def test_fine_tuning_to_s3_skips_bad_files_and_a_second_call_resumes(cluster, photos, s3):
    astronaut().save(photos / "eileen.png")
    (photos / "z.jpg").write_bytes(b"broken")
    news = []
    options = {"schedule": Schedule(4, 4, 1e-5), "start_from": "shipped", "listener": news.append}
    trained = train_fcgan([photos], s3, **options)
    assert ["z.jpg: not an image" in problem for problem in trained.skipped] == [True]
    reports = [figures for figures in news if isinstance(figures, dict)]
    assert [figures["step"] for figures in reports] == [1, 2, 3, 4]
    assert reports[0]["db_over_bicubic_clean"] > 1
    weights = read_file(trained.weights)
    exported = describe(weights, "compact-generator")["training"]
    assert exported["validation_loss"] == min(figures["validation_loss"] for figures in reports)
    curves = [data for key, data in files(s3).items() if key.startswith("tensorboard/events.out.tfevents.")]
    assert [b"db_over_bicubic_clean" in data and b"PNG" in data for data in curves] == [True] * 4

    news.clear()
    assert train_fcgan([photos], s3, **options).figures == trained.figures
    assert not any(isinstance(figures, dict) for figures in news)
    assert read_file(trained.weights) == weights
    with pytest.raises(UsageError, match="differs in clean, steps"):
        train_fcgan([photos], s3, **options | {"schedule": Schedule(5, 4, 1e-5), "fcgan": Fcgan(clean=True)})


def test_the_command_trains_a_sketch_network_that_runs(cluster, faces, resnet_file, photos, tmp_path):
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
        "--resnet",
        resnet_file,
        cwd=tmp_path,
    )
    assert (finished.returncode, finished.stderr) == (0, "")
    assert "alone.jpg: nothing of that name in" in finished.stdout
    assert "step 3 (100%)" in finished.stdout
    processor = Processor(tasks="sketch", sketch_weights=tmp_path / "out/weights.safetensors")
    assert np.asarray(processor.process(portrait()).sketches[0]).min() < 255


def test_too_little_data_is_said_plainly(cluster, resnet_file, photos, tmp_path):
    with pytest.raises(LimnerError, match=r"^training needs two photos of at least 128x128"):
        train_fcgan([photos], tmp_path / "out")
    (tmp_path / "sketches").mkdir()
    portrait().save(tmp_path / "sketches/other.png")
    with pytest.raises(LimnerError, match="no photo has a partner"):
        train_sketch(photos, tmp_path / "sketches", tmp_path / "out", resnet=resnet_file)


def test_a_training_that_gets_no_room_stops_waiting(cluster, photos, tmp_path, monkeypatch):
    astronaut().save(photos / "other.png")
    monkeypatch.setenv("RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S", "1")
    monkeypatch.setattr("limner.pipelines.training.launch._MOST_WAITS", 1)
    taken = ray.util.placement_group([{"CPU": ray.cluster_resources()["CPU"]}])
    try:
        assert taken.wait(120)
        with pytest.raises(LimnerError, match="training stopped: the cluster has no room left"):
            train_fcgan([photos], tmp_path / "out", schedule=SCHEDULE)
    finally:
        ray.util.remove_placement_group(taken)
