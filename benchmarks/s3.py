"""SeaweedFS on loopback, and a second way to it that delays every request."""

import os
import re
import socket
import socketserver
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import boto3
from botocore.config import Config

BUCKET, DELAY_SECONDS = "benchmark", 0.03
_SERVER = ("127.0.0.1", 8333)
_REQUEST = re.compile(rb"(GET|HEAD|PUT|DELETE) /")


def _pass_on(source: socket.socket, target: socket.socket) -> None:
    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(OSError):
        while data := source.recv(2**18):
            if _REQUEST.match(data):
                time.sleep(DELAY_SECONDS)
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


class _Delayer(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        with socket.create_connection(_SERVER) as server:
            threading.Thread(target=_pass_on, args=(server, self.request), daemon=True).start()
            _pass_on(self.request, server)


class _Relay(socketserver.ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 128


@contextmanager
def seaweed(folder: Path) -> Iterator[tuple[str, str]]:
    """Its own address and the delayed one. This process's AWS variables are pointed at the first."""
    direct = "http://{}:{}".format(*_SERVER)
    os.environ.update(AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY="test", AWS_DEFAULT_REGION="us-east-1")
    os.environ.update(AWS_ENDPOINT_URL=direct, AWS_EC2_METADATA_DISABLED="true")
    folder.mkdir()
    command = f"weed server -ip={_SERVER[0]} -ip.bind={_SERVER[0]} -s3 -master.telemetry=false".split()
    command += [f"-dir={folder}", "-volume.max=100", "-master.volumeSizeLimitMB=256"]
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server,
        _Relay((_SERVER[0], 0), _Delayer) as relay,
    ):
        try:
            threading.Thread(target=relay.serve_forever, daemon=True).start()
            patient = Config(retries={"mode": "standard", "max_attempts": 12})  # While it starts.
            boto3.client("s3", config=patient).create_bucket(Bucket=BUCKET)
            yield direct, f"http://{_SERVER[0]}:{relay.server_address[1]}"
        finally:
            relay.shutdown()
            server.kill()
