"""A proxy before the S3 server that fails on demand."""

import http.client
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit

ERRORS = {"throttle": (503, "SlowDown"), "deny": (403, "AccessDenied")}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def _forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.fault(self.command, self.path)
        if fault == "drop":
            self.close_connection = True
            return
        if fault in ERRORS:
            status, code = ERRORS[fault]
            answer = f"<Error><Code>{code}</Code><Message>No</Message></Error>".encode()
            headers = [("Content-Length", str(len(answer)))]
        else:
            server = http.client.HTTPConnection(self.server.upstream)
            server.request(self.command, self.path, body, dict(self.headers))
            response = server.getresponse()
            status, headers, answer = response.status, response.getheaders(), response.read()
            server.close()
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("transfer-encoding", "connection"):
                self.send_header(name, value)
        self.send_header("Connection", "close")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(answer[: len(answer) // 2] if fault == "cut" else answer)

    do_GET = do_HEAD = do_PUT = do_DELETE = _forward

    def log_message(self, *_):
        pass


class UnreliableS3(ThreadingHTTPServer):
    """`fault` gives, for a method and path: None, "throttle", "deny", "drop" or "cut"."""

    request_queue_size = 128

    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.url = urlsplit(endpoint).netloc, f"http://127.0.0.1:{self.server_port}"
        self.fault: Callable = lambda method, path: None
        Thread(target=self.serve_forever, daemon=True).start()
