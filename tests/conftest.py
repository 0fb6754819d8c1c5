import logging
import os
import time
import uuid

import boto3
import pytest
from botocore.exceptions import BotoCoreError, ClientError
from hypothesis import settings
from moto.server import ThreadedMotoServer
from PIL import Image, ImageOps
from support import SHARED, astronaut, drawn, portrait, vgg_layers

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def s3_endpoint():
    """Set before any cluster starts, so its workers inherit it and nothing can reach AWS."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = os.environ.get("LIMNER_TEST_S3_ENDPOINT", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_ENDPOINT_URL", endpoint)
        patch.setenv("AWS_ACCESS_KEY_ID", "test")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "test")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("RAY_ADDRESS", "local")  # Never a cluster of the developer's.
        yield endpoint
    server.stop()


@pytest.fixture(scope="session")
def s3_client(s3_endpoint):
    client, deadline = boto3.client("s3"), time.monotonic() + 90
    while True:  # A server from outside may still be starting.
        try:
            client.list_buckets()
            return client
        except (BotoCoreError, ClientError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


@pytest.fixture(scope="session")
def bucket(s3_client):
    name = f"limner-{uuid.uuid4().hex}"
    s3_client.create_bucket(Bucket=name)
    return name


@pytest.fixture
def s3(bucket):
    """The URI of an empty prefix."""
    return f"s3://{bucket}/{uuid.uuid4().hex}"


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.s3)])
def location(request, tmp_path):
    return request.getfixturevalue("s3") if request.param == "s3" else str(tmp_path / "place")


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
