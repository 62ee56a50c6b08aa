"""`longtake download`, from a stand-in for the hub on this machine."""

import hashlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

CONTENT = np.random.default_rng(0).bytes(45 * 2**20)  # the client writes 10 MB at a time


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.command, self.path, self.headers["Range"]))
        start = int((self.headers["Range"] or "0").removeprefix("bytes=").removesuffix("-"))
        self.send_response(self.server.status or (206 if start else 200))
        self.send_header("ETag", f'"{hashlib.sha256(CONTENT).hexdigest()}"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("Content-Length", str(len(CONTENT) - start))
        self.end_headers()
        return start

    def do_GET(self):
        start, server = self.do_HEAD(), self.server
        self.wfile.write(server.content[start : server.stalls_at])
        if server.stalls_at:
            server.released.wait(60)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.content, server.status, server.stalls_at = [], CONTENT, None, None
        server.released, server.target = threading.Event(), tmp_path / "longtake" / "LoGeR_star" / "latest.pt"
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name in ("HF_HUB_OFFLINE", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


def test_nothing_is_fetched_before_the_terms_are_accepted(longtake, hub):
    outcome = longtake("download")
    terms = outcome.of("notice")[0]["message"]

    assert (outcome.exit_code, hub.requests) == (2, [])
    assert "5.0 GB" in terms
    assert "no licence" in terms
    assert "non-commercial" in terms


def test_a_killed_download_resumes_and_is_then_found(longtake, hub, video, tmp_path):
    hub.stalls_at = 35 * 2**20
    command = [sys.executable, "-m", "longtake", "download", "--yes", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        progress = next(event for event in map(json.loads, process.stdout) if event["type"] == "progress")
        process.kill()
    assert 0 < progress["fraction"] < 1
    assert not hub.target.exists()

    hub.stalls_at = None
    outcome = longtake("download", "--yes")
    method, path, part = hub.requests[-1]

    assert (outcome.exit_code, method, path) == (0, "GET", "/Junyi42/LoGeR/resolve/main/LoGeR_star/latest.pt")
    assert int(part.removeprefix("bytes=").removesuffix("-")) > 2**20
    assert hub.target.read_bytes() == CONTENT
    assert "not the file that Longtake knows" in outcome.of("notice")[1]["message"]

    hub.requests.clear()
    assert longtake("download").exit_code == 0
    used = longtake("reconstruct", video, "-o", tmp_path / "job", "--geometry=loger", "--until=geometry")
    assert f"'{hub.target}' is not a PyTorch checkpoint" in used.of("failed")[0]["message"]
    assert hub.requests == []


def test_a_damaged_download_is_not_kept(longtake, hub):
    hub.content = b"!" + CONTENT[1:]
    assert "damaged" in longtake("download", "--yes").of("failed")[0]["message"]
    assert not [*hub.target.parent.glob("*.p*t")]


def test_a_part_that_is_too_long_is_not_resumed(longtake, hub):
    hub.target.parent.mkdir(parents=True)
    hub.target.with_name(f"{hashlib.sha256(CONTENT).hexdigest()}.part").write_bytes(CONTENT + b"!")
    assert longtake("download", "--yes").exit_code == 0
    assert hub.target.read_bytes() == CONTENT


def test_a_refusal_is_passed_on(longtake, hub):
    hub.status = 404
    (failure,) = longtake("download", "--yes").of("failed")
    assert failure["exit_code"] == 1
    assert "404" in failure["message"]
