"""The targets that benchmarks call, in a process of their own: python -m benchmarks.server KIND DELAY"""

import asyncio
import json
import socket
import sys
import time
from collections.abc import Awaitable, Callable
from typing import Any

import httpx
import uvicorn

from pytest_tpf.fixtures.reference import Reference

App = Callable[[Any, Any, Any], Awaitable[None]]


async def _reply(send: Any, status: int, body: bytes, media_type: bytes = b"application/json") -> None:
    headers = [(b"content-type", media_type), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


async def copying_step(scope: Any, receive: Any, send: Any) -> None:
    """Any one-to-one route, which gives back its input."""
    body, message = b"", {"more_body": True}
    while message.get("more_body"):
        message = await receive()
        body += message.get("body", b"")
    if scope["method"] != "POST" or not scope["path"].startswith("/api/v1/"):
        return await _reply(send, 404, b"no such route", b"text/plain")
    try:
        is_late = int(dict(scope["headers"]).get(b"x-tpf-deadline-epoch-ms", 2**62)) <= time.time() * 1000
        is_object = isinstance(json.loads(body), dict)
    except (ValueError, RecursionError):
        is_late = is_object = False
    if is_object and not is_late:
        return await _reply(send, 200, body)
    return await _reply(send, 504 if is_late else 400, b"refused", b"text/plain")


def reading_step(port: int, calls: int) -> App:
    """`copying_step`, which first reads from a service that many times."""
    client = httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", timeout=1, trust_env=False)

    async def step(scope: Any, receive: Any, send: Any) -> None:
        try:
            for number in range(calls if scope["method"] == "POST" else 0):
                (await client.get(f"/rates/{number}")).raise_for_status()
        except httpx.HTTPError:
            return await _reply(send, 503, b"no rates", b"text/plain")
        return await copying_step(scope, receive, send)

    return step


class Meter:
    """Delays each call, and counts. GET /meter gives the counts since it was last asked."""

    def __init__(self, app: App, delay: float) -> None:
        self._app, self._delay = app, delay
        self._in_flight = 0
        self._reset()

    def _reset(self) -> None:
        self._calls = self._most_in_flight = 0
        self._first = self._last = 0.0

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["path"] == "/meter":
            counts = {
                "calls": self._calls,
                "in_flight": self._most_in_flight,
                "seconds": self._last - self._first,
            }
            self._reset()
            return await _reply(send, 200, json.dumps(counts).encode())
        self._first = self._first or time.monotonic()
        self._calls += 1
        self._in_flight += 1
        self._most_in_flight = max(self._most_in_flight, self._in_flight)

        async def sending(message: Any) -> None:
            if message["type"] == "http.response.start":
                # Before the client can see the reply, and send its next call.
                self._in_flight -= 1
            await send(message)

        if self._delay:
            await asyncio.sleep(self._delay)
        await self._app(scope, receive, sending)
        self._last = time.monotonic()
        return None


def main(kind: str, delay: str) -> None:
    app: App
    match kind.split(":"):
        case ["copy"]:
            app = copying_step
        case ["reading", port, calls]:
            app = reading_step(int(port), int(calls))
        case _:
            app = Reference(kind.partition(":")[2] or None).asgi()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        config = uvicorn.Config(
            Meter(app, float(delay)), log_level="critical", lifespan="off", interface="asgi3"
        )
        uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main(*sys.argv[1:])
