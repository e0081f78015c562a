import hashlib
import json
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import torch
from clips import ROOT
from scenes import enhancer, filmed, needs_clip, scene

from issfd_cli import Enhancer, OutputError, WeightsError
from issfd_cli.model.config import PRESETS
from issfd_cli.weights import catalogue, loading, store
from issfd_cli.weights.manifest import manifest
from issfd_cli.weights.tensors import read_tensors, write_tensors


def command(*arguments, hub, home, **options):
    environment = os.environ | {"HF_ENDPOINT": hub, "HF_HUB_CACHE": str(home), "NO_PROXY": "*"}
    environment["HF_HUB_ETAG_TIMEOUT"] = "30"  # An inherited value can exceed a socket's limit.
    return subprocess.run(
        [sys.executable, "-m", "issfd_cli", *map(str, arguments)],
        env=environment | options.pop("env", {}),
        capture_output=True,
        text=True,
        timeout=120,
        **options,
    )


@pytest.fixture
def silent_hub():
    """Accepts connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}"


@pytest.mark.parametrize("name", ["full", "fast"])
def test_bundled_weights_match_their_listing_and_preset(name):
    path = catalogue.model_file(name)
    assert path.stat().st_size == manifest()[name].size
    assert store.read_network(path).config == PRESETS[name]


def test_a_damaged_bundled_file_is_refused(tmp_path):
    (tmp_path / "fast").write_bytes(b"other")
    with pytest.raises(WeightsError, match="checksum"):
        manifest()["fast"].verify(tmp_path / "fast")


def test_only_issfd_safetensors_load(tmp_path):
    path = tmp_path / "model"
    path.write_bytes(pickle.dumps({"weights": 1}))
    with pytest.raises(WeightsError, match="not a readable safetensors"):
        Enhancer(path)
    for header, message in [(None, "does not hold"), ({"format": 99}, "newer issfd")]:
        write_tensors(path, {"x": torch.ones(1)}, header)
        with pytest.raises(WeightsError, match=message):
            Enhancer(path)


@pytest.mark.parametrize(
    "shape", [{"blocks": [10**7] * 5}, {"widths": [10**7] * 5}, {"merge_pool": 0}, {"memory": "a"}]
)
def test_a_header_that_claims_an_absurd_shape_is_refused(tmp_path, shape):
    write_tensors(tmp_path / "model", {}, {"format": store.FORMAT, "config": shape})
    with pytest.raises(WeightsError, match="does not hold"):
        Enhancer(tmp_path / "model")


@pytest.mark.parametrize("factor", [1e30, 1e5, float("nan")])
def test_huge_weights_are_refused(tmp_path, factor):
    tensors, header = read_tensors(catalogue.model_file("fast"))
    tensors["merge.first.weight"] *= factor
    write_tensors(tmp_path / "model", tensors, json.loads(header))
    with pytest.raises(WeightsError, match="far too large"):
        Enhancer(tmp_path / "model")


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1, "files": {"full": {}}}'])
def test_a_broken_listing_is_named(tmp_path, monkeypatch, text):
    (tmp_path / "weights.json").write_text(text)
    monkeypatch.setattr("issfd_cli.weights.manifest.PACKAGE", tmp_path)
    with pytest.raises(WeightsError, match=r"weights\.json.*reinstall"):
        manifest.__wrapped__()


@pytest.mark.parametrize("name", ["absent", "clip-rn50", "hf://no-repo", str(ROOT / "docs")])
def test_unknown_models_are_named(name):
    with pytest.raises(WeightsError, match=name[-5:]):
        catalogue.model_file(name)


@needs_clip
def test_an_export_is_small_and_needs_no_hub(tmp_path, monkeypatch):
    frame = filmed([scene(mean=0.1)])[0]
    usual = enhancer("full").image(frame)
    assert sum(path.stat().st_size for path in loading.export("full", tmp_path)) < 20e6
    monkeypatch.setattr("issfd_cli.weights.hub.cached", None)
    assert np.array_equal(Enhancer(tmp_path, "cpu").image(frame), usual)
    with pytest.raises(OutputError, match="already holds"):
        loading.export("fast", tmp_path)


def test_no_hub_gives_one_line_that_names_fast(tmp_path, silent_hub):
    done = command(
        "weights", "download", hub=silent_hub, home=tmp_path, env={"HF_HUB_OFFLINE": "1"}
    )
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1
    assert "--model fast" in done.stderr


def test_a_model_on_a_slow_hub_is_fetched_once(tmp_path):
    body, requests = catalogue.model_file("fast").read_bytes(), []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            time.sleep(0 if requests else 5)
            requests.append(self.path)
            self.send_response(200)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub, counts = f"http://127.0.0.1:{server.server_port}", []
        for _ in range(2):
            done = command("weights", "download", "--model", "hf://a/b@v1", hub=hub, home=tmp_path)
            assert done.returncode == 0, done.stderr
            counts.append((len(requests), "Downloading" in done.stderr))
        server.shutdown()
    assert "/a/b/resolve/v1/model.safetensors" in requests
    assert counts == [(len(requests), True), (len(requests), False)]


def test_the_built_wheel_enhances_its_sample_with_no_hub(tmp_path, silent_hub):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    options = {"hub": silent_hub, "home": tmp_path, "cwd": tmp_path}
    options["env"] = {"PYTHONPATH": str(tmp_path / "site")}
    assert str(tmp_path / "site") in command("weights", "list", **options).stdout
    command("sample", **options)
    done = command("enhance", "sample.mp4", "--model", "fast", "--duration", 0.2, **options)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "sample.0s-0.2s.enhanced.mp4").stat().st_size > 1000


LOADS_CLIP = """
import sys
from issfd_cli import Enhancer
Enhancer("full", "cpu").prepare()
assert "torchvision" not in sys.modules
assert (sys.get_lazy_imports(), sys.get_lazy_imports_filter()) == ("normal", None)
import open_clip
assert "RN50" in open_clip.list_models()
assert open_clip.create_model("RN50").visual.image_size
"""


@needs_clip
def test_clip_loads_only_its_resnet_and_leaves_open_clip_usable():
    run = subprocess.run([sys.executable, "-c", LOADS_CLIP], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
