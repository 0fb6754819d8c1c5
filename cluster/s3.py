"""A store under an S3 prefix, with AWS's usual credentials, profiles and endpoint variables."""

import mimetypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import boto3
import pyarrow.fs
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from .errors import FileError, StorageError
from .storage import Entry, Store

_CONFIG = Config(retries={"mode": "standard"}, max_pool_connections=64, connect_timeout=10)
_FILE_ERRORS = {
    ("read", "NoSuchKey"),
    ("read", "AccessDenied"),
    ("read", "InvalidObjectState"),  # In an archival storage class.
    ("write", "KeyTooLongError"),
}


@contextmanager
def _explained(action: str, uri: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        cause = error.response["Error"]
        kind = FileError if (action, cause.get("Code")) in _FILE_ERRORS else StorageError
        raise kind(f"cannot {action} {uri}: {cause.get('Message')} ({cause.get('Code')})") from error
    except (BotoCoreError, ValueError) as error:  # boto3 reports a malformed endpoint as a ValueError.
        raise StorageError(f"cannot {action} {uri}: {' '.join(str(error).split())}") from error


def _version(etag: str) -> str:
    return etag.strip('"')


class S3Store(Store):
    def __init__(self, uri: str) -> None:
        # Not urlparse: '#' and '?' are ordinary characters in a key.
        self._bucket, _, path = uri.removeprefix("s3://").partition("/")
        self._path = path.rstrip("/")
        self._prefix = f"{self._path}/" if self._path else ""
        self.root = f"s3://{self._bucket}/{self._path}".rstrip("/")

    def __reduce__(self) -> tuple[type["S3Store"], tuple[str]]:
        # Only the URI travels: each worker finds credentials of its own.
        return S3Store, (self.root,)

    @cached_property
    def _client(self) -> Any:
        return boto3.Session().client("s3", config=_CONFIG)

    def exists(self) -> bool:
        return next(self.walk(), None) is not None

    def walk(self, folder: str = "") -> Iterator[Entry]:
        prefix = self._prefix + (f"{folder}/" if folder else "")
        with _explained("list", self.root):
            pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=prefix)
            for page in pages:
                for item in page.get("Contents", ()):
                    if not item["Key"].endswith("/"):  # Consoles make such keys to stand for folders.
                        key = item["Key"].removeprefix(self._prefix)
                        yield Entry(key, item["Size"], _version(item["ETag"]))

    def as_file(self) -> tuple[Store, Entry] | None:
        if not self._path:
            return None
        with _explained("open", self.root):
            try:
                head = self._client.head_object(Bucket=self._bucket, Key=self._path)
            except ClientError:
                # HEAD gives no reason. If this is more than a missing key, listing will say what it is.
                return None
        if head["ContentLength"] == 0:  # Some servers answer for a folder.
            return None
        parent, _, name = self.root.rpartition("/")
        return S3Store(parent), Entry(name, head["ContentLength"], _version(head["ETag"]))

    def read(self, key: str) -> bytes:
        with _explained("read", self.uri(key)):
            return self._client.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"].read()

    def write(self, key: str, data: bytes) -> None:
        kind = mimetypes.guess_type("file." + key.rpartition(".")[2])[0] or "application/octet-stream"
        with _explained("write", self.uri(key)):
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data, ContentType=kind)

    def delete(self, key: str) -> None:
        with _explained("delete", self.uri(key)):
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + key)

    def arrow(self) -> tuple[pyarrow.fs.FileSystem, str]:
        # pyarrow has ignored the endpoint variables, so it is told what boto3 resolved.
        meta = self._client.meta
        filesystem = pyarrow.fs.S3FileSystem(endpoint_override=meta.endpoint_url, region=meta.region_name)
        return filesystem, self.root.removeprefix("s3://")
