import pytest
from hypothesis import settings
from PIL import Image, ImageOps
from support import SHARED, astronaut, drawn, portrait, vgg_layers

pytest_plugins = ["s3_fixtures"]
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def cluster():
    """One private Ray cluster for a module's tests. Commands that they start join it."""
    import ray

    from limner.cluster.session import ray_session

    with ray_session(), pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ADDRESS", ray.get_runtime_context().gcs_address)
        yield


@pytest.fixture(scope="session")
def processor():
    from limner.pipelines import Processor

    return Processor()


@pytest.fixture
def photos(tmp_path):
    """A folder with one small portrait."""
    folder = tmp_path / "photos"
    folder.mkdir()
    portrait().save(folder / "grace.jpg")
    return folder


@pytest.fixture(scope="session")
def data():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the third-party data in ../shared")
    return SHARED / "data"


@pytest.fixture(scope="session")
def faces():
    """Three aligned grey faces."""
    import torch

    from limner.models.alignment import align
    from limner.models.face_finder import FaceFinder

    finder = FaceFinder(torch.device("cpu"))
    images = (portrait(), astronaut(), ImageOps.mirror(astronaut()))
    return [Image.fromarray(align(image.convert("L"), finder(image)[0])[0]) for image in images]


@pytest.fixture(scope="session")
def vgg_file(tmp_path_factory):
    import safetensors.torch

    path = tmp_path_factory.mktemp("vgg") / "vgg.safetensors"
    safetensors.torch.save_file(vgg_layers().state_dict(prefix="features."), path)
    return path


@pytest.fixture(scope="session")
def studio(faces, tmp_path_factory):
    """A folder with aligned pairs in photos/ and sketches/."""
    folder = tmp_path_factory.mktemp("studio")
    for part, draw in (("photos", lambda face: face), ("sketches", drawn)):
        (folder / part).mkdir()
        for number, face in enumerate(faces):
            draw(face).save(folder / f"{part}/{number}.png")
    return folder


@pytest.fixture(scope="session")
def bank(studio, vgg_file):
    from limner.pipelines import build_bank

    build_bank(studio / "photos", studio / "sketches", studio / "bank", aligned=True, vgg=vgg_file)
    return studio / "bank"


@pytest.fixture(scope="session")
def resnet_file(tmp_path_factory):
    import safetensors.torch
    import torch
    from torchvision.models import resnet18

    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("resnet") / "resnet.safetensors"
    safetensors.torch.save_file(resnet18().state_dict(), path)
    return path
