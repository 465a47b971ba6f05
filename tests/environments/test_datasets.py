import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from eom_environments.datasets import DataFile, locate

CONTENT = b"text,label\nhello,greeting\n"


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response({"/moved": 302, "/missing": 404}.get(self.path, 200))
        self.send_header("Location", "/file")
        self.send_header("Content-Length", len(CONTENT))
        self.end_headers()
        self.wfile.write({"/cut": CONTENT[:5], "/changed": CONTENT.upper()}.get(self.path, CONTENT))

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("EOM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def published(server, route="/file"):
    url = f"http://127.0.0.1:{server.server_port}{route}"
    return DataFile("set/train.csv", url, hashlib.sha256(CONTENT).hexdigest())


def test_a_file_is_downloaded_once_through_redirects(server):
    file = published(server, "/moved")
    assert locate(file).read_bytes() == locate(file).read_bytes() == CONTENT
    assert server.requests == ["/moved", "/file"]


def test_runs_that_start_together_all_get_the_whole_file(server):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: locate(published(server)).read_bytes(), range(4))) == {CONTENT}


@pytest.mark.parametrize("route", ["/missing", "/cut", "/changed"])
def test_a_failed_download_leaves_nothing_and_says_what_to_put_where(server, tmp_path, route):
    file, place = published(server, route), tmp_path / "cache/data/set/train.csv"
    with pytest.raises(OSError) as error:
        locate(file)
    assert file.url in str(error.value)
    assert str(place) in str(error.value)
    assert not list(place.parent.iterdir())
    place.write_bytes(CONTENT)
    assert locate(file) == place


def test_a_changed_file_in_the_cache_is_refused_and_kept(server):
    path = locate(published(server))
    path.write_text("edited")
    with pytest.raises(ValueError, match="SHA-256"):
        locate(published(server))
    assert path.read_text() == "edited"


@pytest.mark.parametrize("place", ["train.csv", "set/train.csv", "all/set/train.csv", "mine/train.csv"])
def test_the_users_own_data_is_found_and_not_checksummed(server, tmp_path, place):
    path = tmp_path / place
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("my own")
    assert locate(published(server), tmp_path) == locate(published(server), path) == path
    assert not server.requests


def test_a_missing_or_ambiguous_file_is_an_error_not_a_download(server, tmp_path):
    with pytest.raises(FileNotFoundError, match="no such file or folder"):
        locate(published(server), tmp_path / "typo")
    with pytest.raises(FileNotFoundError, match=r"holds no train\.csv"):
        locate(published(server), tmp_path)
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "train.csv").touch()
    with pytest.raises(ValueError, match="holds both"):
        locate(published(server), tmp_path)
    assert not server.requests
