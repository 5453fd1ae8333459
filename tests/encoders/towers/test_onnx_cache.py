from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from encoders.towers import ImageTower, TextTower, pinned
from encoders.towers.onnx_cache import GRAPH, exported
from schemas.errors import Misconfigured, Unavailable
from tests.encoders.towers.random_models import cosines, pictures, tiny_image, tiny_text

pytestmark = pytest.mark.long


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/radkin/onnx"


def test_rivals_share_one_export_which_agrees_with_torch(tmp_path, cache):
    plain = tiny_image(tmp_path / "model", size=56)
    spec = pinned(replace(plain, cpu_runtime="onnx-int8"))
    (cache / "partial-left-by-a-crash").mkdir(parents=True)
    with ThreadPoolExecutor(2) as pool:
        first, second = (tower.encode(pictures(9)) for tower in pool.map(ImageTower, [spec] * 2, ["cpu"] * 2))
    assert (first == second).all()
    assert cosines(first, ImageTower(plain, "cpu").encode(pictures(9))).min() > 0.99
    assert [path for path in cache.iterdir() if path.is_dir()] == [exported(spec)]

    (exported(spec) / GRAPH).write_bytes(b"damaged")
    with pytest.raises(Misconfigured, match="Delete"):
        ImageTower(spec, "cpu")


def test_the_exporter_passes_on_a_fault_and_leaves_nothing(tmp_path, cache):
    spec = tiny_text(tmp_path / "model", cpu_runtime="onnx-int8")
    (tmp_path / "model/model.safetensors").write_bytes(b"damaged")
    with pytest.raises(Misconfigured, match="files are damaged"):
        TextTower(spec, "cpu")
    assert not any(path.is_dir() for path in cache.iterdir())


def test_a_cache_that_cannot_be_written_is_explained(tmp_path, cache):
    (tmp_path / "cache").touch()
    with pytest.raises(Unavailable, match="XDG_CACHE_HOME"):
        TextTower(tiny_text(tmp_path / "model", cpu_runtime="onnx-fp32"), "cpu")
