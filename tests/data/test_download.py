import shutil
import ssl
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from aug_mae import AugMAEError, GraphDataModule
from aug_mae.data.datasets import raw, tu
from support import miniatures


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path in ("/cut", "/stalled"):
            self.send_response(200)
            self.send_header("Content-Length", "1000")
            self.end_headers()
            self.wfile.write(b"only the start")
            if self.path == "/stalled":
                self.rfile.read(1)  # Until the client gives up.
        else:
            super().do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(tmp_path):
    (tmp_path / "served").mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served"))

    def start(context=None):
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        started.append(server)
        return f"{'https' if context else 'http'}://127.0.0.1:{server.server_port}"

    started = []
    yield start
    if started:
        server.shutdown()
    server.server_close()


def test_an_absent_set_is_downloaded_once(serve, monkeypatch):
    miniatures.write(Path("source"), "MUTAG")
    shutil.make_archive("served/MUTAG", "zip", "source/TUDataset/MUTAG")
    monkeypatch.setattr(tu, "URL", serve())
    assert GraphDataModule("MUTAG").load().num_graphs == 24
    Path("served/MUTAG.zip").unlink()
    assert GraphDataModule("MUTAG").load().num_graphs == 24


@pytest.mark.parametrize(
    ("path", "cause"),
    [("cut", "failed"), ("stalled", "failed"), ("absent", "HTTP 404"), ("", "a web page")],
)
def test_a_failed_download_leaves_no_file(serve, monkeypatch, path, cause):
    monkeypatch.setattr(raw, "TIMEOUT_SECONDS", 0.2 if path == "stalled" else 30)
    with pytest.raises(AugMAEError, match=cause):
        raw.download(f"{serve()}/{path}", Path("data/file"))
    assert not list(Path("data").glob("*"))


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_an_unknown_certificate_is_refused(serve):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key -out cert"
    subprocess.run(command.split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert", "key")
    Path("served/file").write_text("content")
    with pytest.raises(AugMAEError, match="SSLError"):
        raw.download(f"{serve(context)}/file", Path("data/file"))


def test_with_no_network_the_message_names_the_files_and_their_place(cli):
    message = cli.error("fit", "--config", "cora")
    assert "ind.cora.allx" in message
    assert str(Path("data/Planetoid/Cora/raw").absolute()) in message
    assert not Path("runs").exists()
