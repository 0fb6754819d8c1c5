"""A store under an S3 prefix, with AWS's usual credentials, profiles and endpoint variables."""

import io
import mimetypes
import random
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import count
from typing import Any, BinaryIO

import boto3
import pyarrow.fs
from botocore import exceptions
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from .errors import FileError, StorageError
from .storage import Entry, Store

OUTAGE_SECONDS = 120.0
_CONFIG = Config(retries={"mode": "standard"}, max_pool_connections=64, connect_timeout=10)
_FILE_ERRORS = {
    ("read", "NoSuchKey"),
    ("read", "AccessDenied"),
    ("read", "InvalidObjectState"),  # In an archival storage class.
    ("read", "InvalidRange"),  # It has shrunk since it was listed.
    ("write", "KeyTooLongError"),
}
_PASSING_ERRORS = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    exceptions.CredentialRetrievalError,
    exceptions.NoCredentialsError,  # What a throttled instance role looks like.
)


def _may_pass(error: Exception) -> bool:
    if isinstance(error, ClientError):
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        return status in (408, 429, 500, 502, 503, 504) or error.response["Error"]["Code"] == "RequestTimeout"
    return isinstance(error, _PASSING_ERRORS)


def _explained(error: Exception, action: str, uri: str) -> StorageError:
    if isinstance(error, ClientError):
        cause = error.response["Error"]
        kind = FileError if (action, cause.get("Code")) in _FILE_ERRORS else StorageError
        return kind(f"cannot {action} {uri}: {cause.get('Message')} ({cause.get('Code')})")
    return StorageError(f"cannot {action} {uri}: {' '.join(str(error).split())}")


def _version(etag: str) -> str:
    return etag.strip('"')


class _Ranges(io.RawIOBase):
    def __init__(self, fetch: Callable[[str], bytes], size: int) -> None:
        self._fetch, self._size, self._place = fetch, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._place = offset + (0, self._place, self._size)[whence]
        return self._place

    def readinto(self, buffer: Any) -> int:
        data = b""
        if self._place < self._size:
            data = self._fetch(f"bytes={self._place}-{self._place + len(buffer) - 1}")
        buffer[: len(data)] = data
        self._place += len(data)
        return len(data)

    def readall(self) -> bytes:
        return self.read(max(0, self._size - self._place)) or b""


class S3Store(Store):
    def __init__(self, uri: str, patience: float = 0) -> None:
        # Not urlparse: '#' and '?' are ordinary characters in a key.
        self._bucket, _, path = uri.removeprefix("s3://").partition("/")
        self._path = path.rstrip("/")
        self._prefix = f"{self._path}/" if self._path else ""
        self.root = f"s3://{self._bucket}/{self._path}".rstrip("/")
        # No patience until the store has answered once, so that a wrong address is refused at once.
        self._patience = patience
        self._failing_since: float | None = None

    def __reduce__(self) -> tuple[type["S3Store"], tuple[str, float]]:
        # No client travels: each worker finds credentials of its own.
        return S3Store, (self.root, self._patience)

    @cached_property
    def _client(self) -> Any:
        return boto3.Session().client("s3", config=_CONFIG)

    def _call[T](self, action: str, uri: str, request: Callable[[], T]) -> T:
        """boto3 retries for a few seconds, and not at all once a body has begun. This outlasts an outage."""
        started = self._failing_since or time.monotonic()
        for attempt in count():
            try:
                answer = request()
                break
            except (ClientError, BotoCoreError, ValueError) as error:  # The last is a malformed endpoint.
                if not _may_pass(error):
                    raise _explained(error, action, uri) from error
                self._failing_since = self._failing_since or started
                if time.monotonic() - started >= self._patience:
                    raise _explained(error, action, uri) from error
            time.sleep(random.uniform(0, min(2**attempt, 10)))
        self._patience, self._failing_since = self._patience or OUTAGE_SECONDS, None
        return answer

    def exists(self) -> bool:
        return next(self.walk(), None) is not None

    def walk(self, folder: str = "") -> Iterator[Entry]:
        query = {"Bucket": self._bucket, "Prefix": self._prefix + (f"{folder}/" if folder else "")}
        while True:  # Not boto3's paginator, which cannot go on after an error.
            page = self._call("list", self.root, lambda: self._client.list_objects_v2(**query))
            for item in page.get("Contents", ()):
                if not item["Key"].endswith("/"):  # Consoles make such keys to stand for folders.
                    yield Entry(item["Key"].removeprefix(self._prefix), item["Size"], _version(item["ETag"]))
            if not page.get("IsTruncated"):
                return
            query["ContinuationToken"] = page["NextContinuationToken"]

    def as_file(self) -> tuple[Store, Entry] | None:
        def look() -> dict[str, Any] | None:
            try:
                return self._client.head_object(Bucket=self._bucket, Key=self._path)
            except ClientError as error:
                if _may_pass(error):
                    raise
                return None  # HEAD gives no reason. If this is more than a missing key, listing will say.

        head = self._call("open", self.root, look) if self._path else None
        if not head or head["ContentLength"] == 0:  # Some servers answer for a folder.
            return None
        parent, _, name = self.root.rpartition("/")
        return S3Store(parent, self._patience), Entry(name, head["ContentLength"], _version(head["ETag"]))

    def _get(self, key: str, **options: str) -> bytes:
        place = {"Bucket": self._bucket, "Key": self._prefix + key}
        return self._call(
            "read", self.uri(key), lambda: self._client.get_object(**place, **options)["Body"].read()
        )

    def read(self, key: str) -> bytes:
        return self._get(key)

    def open(self, entry: Entry) -> BinaryIO:
        return io.BufferedReader(_Ranges(lambda span: self._get(entry.key, Range=span), entry.size), 2**17)

    def write(self, key: str, data: bytes) -> None:
        kind = mimetypes.guess_type("file." + key.rpartition(".")[2])[0] or "application/octet-stream"
        place = {"Bucket": self._bucket, "Key": self._prefix + key}
        self._call(
            "write", self.uri(key), lambda: self._client.put_object(**place, Body=data, ContentType=kind)
        )

    def delete(self, key: str) -> None:
        place = {"Bucket": self._bucket, "Key": self._prefix + key}
        self._call("delete", self.uri(key), lambda: self._client.delete_object(**place))

    def arrow(self) -> tuple[pyarrow.fs.FileSystem, str]:
        meta = self._client.meta
        if meta.endpoint_url.endswith(
            ".amazonaws.com"
        ):  # boto3 follows a bucket to its region; pyarrow won't.
            bucket = self._call("open", self.root, lambda: self._client.head_bucket(Bucket=self._bucket))
            place = {"region": bucket["BucketRegion"]}
        else:  # pyarrow has ignored the endpoint variables, so it is told what boto3 resolved.
            place = {"endpoint_override": meta.endpoint_url, "region": meta.region_name}
        return pyarrow.fs.S3FileSystem(**place), self.root.removeprefix("s3://")
