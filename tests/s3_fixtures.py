"""A real S3 API. They are a plugin so that `-p no:s3_fixtures` runs the CUDA tests without boto3."""

import logging
import os
import time
import uuid

import boto3
import pytest
from botocore.exceptions import BotoCoreError, ClientError
from moto.server import ThreadedMotoServer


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
