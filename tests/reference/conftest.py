import threading
from collections import defaultdict
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from reference.calls import BUILD, ISSUE, ROUTE, SPLIT, Reply, http

from pytest_tpf.fixtures.reference import Reference


@dataclass
class Seen:
    step: str
    headers: dict
    status: int


class Downstream(ThreadingHTTPServer):
    """Clean steps on loopback. A step's cues come first: a status to answer with, or "stall"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Step)
        self.calls = []
        self.cues = defaultdict(list)
        self.stalled = threading.Event()
        self.released = threading.Event()
        self.urls = {
            step: f"http://127.0.0.1:{self.server_port}/{step}" for step in (SPLIT, ROUTE, BUILD, ISSUE)
        }

    def seen(self, step):
        return [call.headers for call in self.calls if call.step == step]


class _Step(BaseHTTPRequestHandler):
    def do_POST(self):
        _, step, path = self.path.split("/", 2)
        body = self.rfile.read(int(self.headers["content-length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        cue = self.server.cues[step].pop(0) if self.server.cues[step] else None
        if cue == "stall":
            self.server.stalled.set()
            self.server.released.wait()
            return
        reply = Reply(cue) if cue else http(Reference().handler(), f"/{path}", body, headers)
        self.server.calls.append(Seen(step, headers, reply.status))
        self.send_response(reply.status)
        self.send_header("content-type", reply.media_type)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *args):
        pass


@pytest.fixture
def downstream():
    with Downstream() as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()
