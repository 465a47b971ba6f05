"""The HTTP plumbing that every loopback server shares."""

import json
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.client import responses
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qs, urlsplit


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict[str, list[str]]
    headers: Message
    body: bytes

    def json(self):
        return json.loads(self.body)

    def param(self, name, default=None):
        return self.query.get(name, [default])[0]


@dataclass(frozen=True)
class Response:
    """`cut` drops the connection halfway through the body; `drip` is a pause before each of its bytes."""

    body: bytes = b""
    status: int = 200
    content_type: str = "application/json"
    headers: dict[str, str] = field(default_factory=dict)
    cut: bool = False
    drip: float = 0.0

    @classmethod
    def of(cls, value, status=200, **options):
        return cls(json.dumps(value).encode(), status, **options)

    def head(self) -> bytes:
        headers = {"Content-Type": self.content_type, "Content-Length": len(self.body), **self.headers}
        lines = [f"HTTP/1.1 {self.status} {responses.get(self.status, 'Custom')}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        return "\r\n".join([*lines, "", ""]).encode()


class LoopbackServer:
    """Serves `handle(request)` on 127.0.0.1 inside a `with` block, a thread to a connection.

    A handler that returns None hangs until the block ends. One that raises answers 500, and its error is
    raised again when the block ends, so that a broken stand-in cannot pass for an outage.
    """

    def __init__(self, handle: Callable[[Request], Response | None], latency: float = 0.0):
        self.latency = latency
        self.received: list[Request] = []
        self._handle = handle
        self._closing = threading.Event()
        self._connections: list[socket.socket] = []
        self._errors: list[Exception] = []

    def __enter__(self):
        self._listener = _Listener(("127.0.0.1", 0), _Connection)
        self._listener.owner = self
        self.port = self._listener.server_address[1]
        self.origin = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self._closing.set()
        self._listener.shutdown()
        self._listener.server_close()
        for connection in self._connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        if self._errors:
            raise self._errors[0]

    def _answer(self, request: Request, send: Callable[[bytes], None]) -> bool:
        """Returns whether the connection stays open."""
        self.received.append(request)
        try:
            response = self._handle(request)
        except Exception as error:  # noqa: BLE001 - raised again by __exit__
            self._errors.append(error)
            response = Response.of({"error": {"message": repr(error)}}, 500)
        if self._closing.wait(None if response is None else self.latency):
            return False
        for piece in _pieces(response):
            send(piece)
            if self._closing.wait(response.drip):
                return False
        return not response.cut


def _pieces(response: Response) -> Sequence[bytes]:
    body = response.body[: len(response.body) // 2] if response.cut else response.body
    if response.drip:
        return [response.head(), *(bytes([byte]) for byte in body)]
    return [response.head() + body]  # one write, so that no delayed ACK adds to the set latency


class _Listener(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024
    owner: LoopbackServer


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.owner._connections.append(self.connection)
        with suppress(ConnectionError):
            super().handle()

    def _serve(self):
        target = urlsplit(self.path)
        request = Request(self.command, target.path, parse_qs(target.query), self.headers, self._body())
        self.close_connection = not self.server.owner._answer(request, self.connection.sendall)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)
