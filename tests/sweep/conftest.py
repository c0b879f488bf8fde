import pytest

from support.pausing import PAUSING


@pytest.fixture
def pausing(tree, tmp_path, empty_cache, monkeypatch):
    monkeypatch.setenv("ODGBENCH_CHECKPOINT_SECONDS", "0")
    (tmp_path / "pausing.py").write_text(PAUSING)
    return {"method": f"{tmp_path / 'pausing.py'}:Pausing", "set": ["steps=7", "image_size=16"]}
