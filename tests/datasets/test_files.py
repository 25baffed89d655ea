"""Downloads, mirrors and verification, against a server on this machine."""

import gzip
import hashlib
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import repeat
from unittest.mock import Mock

import numpy as np
import pytest

import occbench
from occbench.common.writing import replacing
from occbench.datasets import DataUnavailableError, downloads, load_dataset
from occbench.datasets.builtin.mnist import load_idx
from occbench.datasets.files import DataFile
from occbench.datasets.registry import DATASETS

CONTENT = np.random.default_rng(0).bytes(200_000)
PACKED = gzip.compress(CONTENT)
SHA256 = hashlib.sha256(CONTENT).hexdigest()
PATH = "set/rows.gz"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.on_request()
        kind = self.path.split("/")[1]
        body = self.server.files.get(kind)
        fault = next(self.server.faults, None)
        if fault == "hang-up":
            return
        if fault == "cut":
            kind = fault
        elif fault:
            status, retry_after = fault
            self.send_response(status)
            if retry_after:
                self.send_header("Retry-After", retry_after)
            self.end_headers()
            return
        if body is None:
            self.send_error(404)
            return
        self.send_response(200)
        if kind != "cut-unannounced":
            self.send_header("Content-Length", str(len(body)))
        if kind.startswith("encoded"):
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if kind.startswith("cut") else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OCCBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("OCCBENCH_DATA", "OCCBENCH_OFFLINE", "OCCBENCH_MIRROR"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "cache"


@pytest.fixture
def waits(monkeypatch):
    """The seconds of each wait between attempts, none of which is really waited."""
    waits = []
    monkeypatch.setattr("urllib3.util.retry.time", Mock(wraps=time, sleep=waits.append))
    monkeypatch.setattr(downloads, "_limited_until", {})
    monkeypatch.setattr(downloads, "_failing", set())
    return waits


@pytest.fixture
def server(cache, waits):
    with serving() as server:
        yield server


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests, server.on_request = [], lambda: None
        server.faults = iter(())
        server.files = dict.fromkeys(["good", "cut", "cut-unannounced", "encoded"], PACKED) | {
            "encoded-again": gzip.compress(PACKED),
            "rewrapped": gzip.compress(CONTENT, compresslevel=0, mtime=1),
            "other": gzip.compress(b"other rows"),
            "page": b"<html>Sign in</html>",
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def data_file(server, *kinds):
    return DataFile(PATH, SHA256, tuple(f"{server.url}/{kind}" for kind in kinds))


def files_in(folder):
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]


def put(path, content):
    path.parent.mkdir(parents=True)
    path.write_bytes(content)


def test_a_file_is_downloaded_once_with_progress_on_standard_error(server, cache, capsys):
    file = data_file(server, "good", "other")
    assert file.read() == file.read() == CONTENT
    assert server.requests == ["/good"]
    assert files_in(cache) == [PATH]
    printed = capsys.readouterr()
    assert PATH in printed.err and not printed.out


def test_the_content_is_verified_not_its_wrapper(server):
    assert data_file(server, "rewrapped").read() == CONTENT


@pytest.mark.parametrize("fault", ["missing", "cut", "cut-unannounced", "other", "page"])
def test_a_faulty_mirror_leaves_nothing_behind_and_gives_way_to_the_next(server, cache, fault):
    with pytest.raises(DataUnavailableError) as refusal:
        data_file(server, fault).read()
    assert f"get {server.url}/{fault} and save it as {cache / PATH}" in str(refusal.value)
    assert not files_in(cache)
    assert data_file(server, fault, "good").read() == CONTENT


@pytest.mark.parametrize("kind", ["encoded", "encoded-again"])
def test_a_mirror_may_call_the_file_an_encoding_or_pack_it_again(server, kind):
    assert data_file(server, kind).read() == data_file(server, kind).read() == CONTENT
    assert server.requests == [f"/{kind}"]


def test_a_failure_lists_every_mirror_and_no_password(server, monkeypatch):
    with pytest.raises(DataUnavailableError) as refusal:
        data_file(server, "missing", "page").read()
    assert str(refusal.value).startswith(
        f"{server.url}/missing failed with HTTPError 404; {server.url}/page had the wrong content; "
    )
    monkeypatch.setenv("OCCBENCH_MIRROR", server.url.replace("//", "//ann:secret@"))
    with pytest.raises(DataUnavailableError, match=f"^{server.url}/{PATH} failed"):
        data_file(server, "good").read()


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ((429, "7"), [7, 7]),
        ((503, "60"), [60, 60]),
        ((429, None), [2]),
        ((429, "soon"), [2]),
        ((429, formatdate(0, usegmt=True)), [2]),
        ((502, None), [2]),
        ("cut", [2]),
        ("hang-up", [2]),
    ],
)
def test_a_passing_fault_is_retried(server, waits, fault, expected):
    server.faults = repeat(fault, 2)
    assert data_file(server, "good").read() == CONTENT
    assert (len(server.requests), waits) == (3, expected)


def test_a_missing_file_and_a_missing_network_are_not_retried(server, waits):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        urls = f"http://127.0.0.1:{deaf.getsockname()[1]}/", f"{server.url}/missing", "no-scheme"
        with pytest.raises(DataUnavailableError, match=r"ConnectionError.*404.*MissingSchema"):
            DataFile(PATH, SHA256, urls).read()
    assert (server.requests, waits) == (["/missing"], [])


def test_a_short_limit_is_waited_for_even_on_a_host_that_has_been_failing(server, cache):
    server.faults = iter([(503, None)] * 5 + [(429, "1")])
    with pytest.raises(DataUnavailableError, match="failed with"):
        data_file(server, "good").read()
    assert data_file(server, "good").read() == CONTENT


@pytest.mark.parametrize("fault", [(503, None), "hang-up"])
def test_a_host_that_keeps_failing_gets_no_more_retries_until_a_file_arrives(server, cache, fault):
    server.faults = repeat(fault, 6)
    for asked in 5, 6:
        with pytest.raises(DataUnavailableError, match="failed with"):
            data_file(server, "good").read()
        assert len(server.requests) == asked
    assert data_file(server, "good").read() == CONTENT
    (cache / PATH).unlink()
    server.faults = iter([fault])
    assert data_file(server, "good").read() == CONTENT


@pytest.mark.parametrize(
    ("status", "header", "seconds", "asked"),
    [
        (429, "1800", 1800, 1),
        (403, "86400", 86400, 1),
        (503, "a date", 1800, 1),
        (429, None, 900, 5),
        (429, "1", 900, 5),
    ],
)
def test_a_limiting_host_is_left_alone_until_the_time_that_is_given(
    server, monkeypatch, status, header, seconds, asked
):
    end = time.time() + seconds
    server.faults = repeat((status, formatdate(end, usegmt=True) if header == "a date" else header))
    monkeypatch.setenv("OCCBENCH_MIRROR", server.url.replace("//", "//ann:secret@") + "/good")
    for path in "one.gz", "another.gz":
        with pytest.raises(DataUnavailableError) as refusal:
            DataFile(path, SHA256, ("unused",)).read()
        assert len(server.requests) == asked
    assert "secret" not in str(refusal.value)
    clock, day = re.search(r"(\d\d:\d\d) .* (\d{4}-\d\d-\d\d)", str(refusal.value)).groups()
    told = datetime.fromisoformat(f"{day} {clock}").astimezone(UTC)
    assert end - 1 <= told.timestamp() <= time.time() + seconds + 60

    server.faults = iter(())
    monkeypatch.setattr(downloads, "datetime", Mock(now=lambda _: told))
    assert data_file(server, "good").read() == CONTENT


@pytest.fixture
def limited_sets(server, monkeypatch):
    """Twenty sets of a limiting host. Then one that is cached, and one with another mirror."""

    def add(name, *urls):
        def load():
            DataFile(f"{name}.gz", SHA256, urls).read()
            return load_dataset("digits")

        monkeypatch.setitem(DATASETS, name, load)
        return name

    with serving() as other:
        names = [add(f"set{number}", f"{server.url}/good") for number in range(20)]
        load_dataset(add("cached", f"{server.url}/good"))
        add("mirrored", f"{server.url}/good", f"{other.url}/good")
        server.requests, server.faults = [], repeat((429, "1800"))
        yield [*names, "cached", "mirrored"]


def test_fetch_tells_of_a_limit_once_and_gets_what_it_can(server, cache, limited_sets):
    with pytest.raises(DataUnavailableError, match="set0, set1, set2 and 17 more: ") as refusal:
        occbench.fetch(limited_sets)
    assert str(refusal.value).count("127.0.0.1") == len(server.requests) == 1
    assert sorted(files_in(cache)) == ["cached.gz", "mirrored.gz"]


def test_a_run_tells_of_a_limit_once_and_runs_what_it_can(server, tmp_path, limited_sets):
    def run(names):
        scenarios = {name: {"dataset": name, "normal": [0]} for name in names}
        suite = {"scenarios": scenarios, "detectors": ["chi-square"], "repeats": 1}
        return occbench.run(suite, tmp_path / "out", debug=True)

    with pytest.raises(DataUnavailableError) as refusal:
        run(limited_sets[:20])
    assert str(refusal.value).count("127.0.0.1") == 1
    results = run(limited_sets)
    assert set(results.finished.scenario) == {"cached", "mirrored"}
    (problem,) = results.problems()
    assert problem.count("127.0.0.1") == len(server.requests) == 1


def test_a_damaged_cache_is_mended(server, cache):
    put(cache / PATH, PACKED[:-9])
    assert data_file(server, "good").read() == CONTENT
    assert (cache / PATH).read_bytes() == PACKED


def test_the_users_folder_comes_first_and_is_never_written_to(server, cache, tmp_path, monkeypatch):
    monkeypatch.setenv("OCCBENCH_DATA", str(own := tmp_path / "own"))
    put(own / PATH, PACKED)
    assert data_file(server, "good").read() == CONTENT
    (own / PATH).write_bytes(b"damaged")
    with pytest.raises(DataUnavailableError, match="is damaged or is another file"):
        data_file(server, "good").read()
    assert not server.requests

    (own / PATH).unlink()
    assert data_file(server, "good").read() == CONTENT
    assert (files_in(own), files_in(cache)) == ([], [PATH])


def test_offline_asks_no_server(server, monkeypatch):
    monkeypatch.setenv("OCCBENCH_OFFLINE", "1")
    with pytest.raises(DataUnavailableError, match="OCCBENCH_OFFLINE is set; get "):
        data_file(server, "good").read()
    assert not server.requests


def test_the_users_mirror_replaces_the_usual_ones(server, monkeypatch):
    monkeypatch.setenv("OCCBENCH_MIRROR", f"{server.url}/good/")
    assert data_file(server, "other").read() == CONTENT
    assert server.requests == [f"/good/{PATH}"]
    with pytest.raises(DataUnavailableError, match="wrong content"):
        load_dataset("wisconsin")


def test_two_processes_share_a_cold_cache(server, cache):
    server.on_request = threading.Barrier(2, timeout=60).wait  # Both download at the same moment.
    script = (
        "import sys; from occbench.datasets.files import DataFile;"
        f"sys.stdout.buffer.write({data_file(server, 'good')!r}.read())"
    )
    command = [sys.executable, "-c", script]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, cwd=cache.parent) for _ in "ab"]
    assert [process.communicate()[0] for process in processes] == [CONTENT, CONTENT]
    assert files_in(cache) == [PATH]
    assert (cache / PATH).read_bytes() == PACKED


def test_idx_files_become_images(server):
    pixels = np.random.default_rng(0).integers(256, size=(3, 784), dtype=np.uint8)
    contents = {
        "train-images-idx3-ubyte.gz": bytes(16) + pixels[:2].tobytes(),
        "t10k-images-idx3-ubyte.gz": bytes(16) + pixels[2:].tobytes(),
        "train-labels-idx1-ubyte.gz": bytes(8) + bytes([7, 1]),
        "t10k-labels-idx1-ubyte.gz": bytes(8) + bytes([7]),
    }
    server.files = {name: gzip.compress(content) for name, content in contents.items()}
    checksums = {
        name.partition("-idx")[0]: hashlib.sha256(content).hexdigest()
        for name, content in contents.items()
    }
    scenario = load_idx("tiny", (f"{server.url}/",), checksums).scenario([7], [1])
    np.testing.assert_allclose(scenario.normal, pixels[[0, 2]] / 255, rtol=1e-6)
    assert scenario.image_shape == (28, 28)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "kept").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path, lambda _: True, "a file") as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
