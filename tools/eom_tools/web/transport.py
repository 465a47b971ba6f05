"""One HTTP exchange, capped in size and time."""

import socket
import zlib
from dataclasses import dataclass
from functools import cache
from typing import Any

import anyio
import httpx
from anyio.from_thread import start_blocking_portal
from langchain_core.tools import ToolException

from eom_tools.web.addresses import is_public
from eom_tools.web.errors import ServiceUnavailable

_CONNECT_SECONDS = 10
_tls = cache(httpx.create_ssl_context)


@dataclass(frozen=True, repr=False)
class Request:
    """`json` makes it a POST. `untrusted` marks a URL that a model chose; `public_only` guards it."""

    url: httpx.URL
    headers: dict[str, str]
    json: dict[str, Any] | None = None
    untrusted: bool = False
    public_only: bool = False


def exchange(request: Request, seconds: float, max_bytes: int) -> httpx.Response:
    """Follows no redirect. Raises `TimeoutError` after `seconds`, however slowly the bytes trickle in."""
    # Blocking sockets time each read alone. Only cancellation bounds the look-up, headers and body together.
    with start_blocking_portal() as portal:
        return portal.call(_exchange, request, seconds, max_bytes)


async def _exchange(request: Request, seconds: float, max_bytes: int) -> httpx.Response:
    try:
        with anyio.fail_after(seconds):
            *others, last = await _addresses(request) if request.untrusted else [request.url.host]
            for address in others:
                try:
                    return await _send(request, address, max_bytes)
                except (httpx.ConnectError, httpx.ConnectTimeout):
                    continue
            return await _send(request, last, max_bytes)
    except httpx.TransportError as error:
        if request.untrusted and isinstance(error.__context__, httpx.InvalidURL):
            raise ToolException("The page redirects to a URL that is not valid.") from None
        if request.untrusted and "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise ToolException(f"{request.url.host} has no valid certificate.") from None
        # The error's own text is left out, since it can quote a header that holds a key.
        failure = type(error).__name__
        raise ServiceUnavailable(f"The connection to {request.url.host} failed ({failure}).") from None


async def _addresses(request: Request) -> list[str]:
    host = request.url.host
    try:
        found = await anyio.to_thread.run_sync(
            socket.getaddrinfo, request.url.raw_host, None, 0, socket.SOCK_STREAM, abandon_on_cancel=True
        )
    except socket.gaierror as error:
        if error.errno == socket.EAI_AGAIN:
            raise ServiceUnavailable(f"The name server did not answer for {host}.") from None
        raise ToolException(f"There is no host named {host}.") from None
    addresses = [str(entry[4][0]) for entry in found]
    if request.public_only and not all(map(is_public, addresses)):
        raise ToolException(f"Refused: {host} is a local or private address.")
    return addresses


async def _send(request: Request, address: str, max_bytes: int) -> httpx.Response:
    """Connects to the very address that was checked; the name goes only to `Host` and to TLS."""
    url = request.url
    client = httpx.AsyncClient(
        verify=_tls(),
        timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
        trust_env=not request.untrusted,  # a proxy would stand between the check and the connection
    )
    stream = client.stream(
        "GET" if request.json is None else "POST",
        url.copy_with(host=address),
        headers={"Host": url.netloc.decode(), "Accept-Encoding": "gzip", **request.headers},
        json=request.json,
        extensions={"sni_hostname": url.raw_host.decode()},
    )
    async with client, stream as response:
        body = await _body(response, max_bytes)
    kept = [(name, value) for name, value in response.headers.raw if name.lower() != b"content-encoding"]
    return httpx.Response(response.status_code, headers=kept, content=body)


async def _body(response: httpx.Response, max_bytes: int) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        _check_size(len(body), max_bytes)
    encoding = response.headers.get("Content-Encoding", "identity").lower()
    if encoding == "identity" or not body:
        return bytes(body)
    try:
        # httpx inflates without a limit, and a megabyte of gzip can hold a gigabyte.
        inflated = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, max_bytes + 1)
    except zlib.error:
        raise ToolException(f"The response is not valid gzip (its encoding is {encoding}).") from None
    _check_size(len(inflated), max_bytes)
    return inflated


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise ToolException(f"The response is larger than the limit of {max_bytes:,} bytes.")
