"""The hub's own client, against a server on loopback that refuses as the hub does."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub.constants
import pytest

from tts_core.base.errors import UserError
from tts_core.base.hub import files_hint, find_file, find_folder

FILES = ["README.md", "v1/model.safetensors", "v1/vocab.txt", "lm-8/config.json", "lm-8/model.safetensors"]


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        status, code, body = 401, None, b""
        if "/gated" in self.path:
            code = "GatedRepo"
        elif "/open/tree/" in self.path:
            status = 200
            body = json.dumps([{"type": "file", "path": path, "size": 1, "oid": "0"} for path in FILES]).encode()
        elif "/open/" in self.path:
            status, code = 404, "EntryNotFound"
        self.send_response(status)
        if code:
            self.send_header("X-Error-Code", code)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url, constants = f"http://127.0.0.1:{server.server_port}", huggingface_hub.constants
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        for name, value in {"ENDPOINT": url, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": False}.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", url)
        yield
        server.shutdown()


@pytest.mark.parametrize("find", [find_file, find_folder])
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("owner/gated/part", "owner/gated is gated: accept its terms.*hf auth login"),
        ("hf://owner/mistyped/part", "no public repository owner/mistyped: check the name"),
    ],
)
def test_a_refusal_gives_its_cause_and_its_cure(find, name, message):
    with pytest.raises(UserError, match=message):
        find(name)


def test_a_missing_file_gets_the_list_of_models():
    with pytest.raises(UserError, match=r"no such file.*\n  owner/open/lm-8\n  owner/open/v1/model.safetensors$"):
        find_file("owner/open/model.pt")
    assert files_hint("owner/open/v1").endswith(":\n  owner/open/v1/model.safetensors")
    assert files_hint("owner/mistyped") == ""


@pytest.mark.parametrize("find", [find_file, find_folder])
def test_offline_is_named(find, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match=r"cannot be reached .*(?i:offline).*name a local copy"):
        find("owner/open/part")


def test_a_local_folder_gets_its_list_too(tmp_path):
    (tmp_path / "v1").mkdir()
    (tmp_path / "v1/model.pt").touch()
    assert files_hint(tmp_path).endswith(f":\n  {tmp_path}/v1/model.pt")
