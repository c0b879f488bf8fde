import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

# The test networks are tiny: more threads would only wait for each other.
os.environ["OMP_NUM_THREADS"] = "1"
REAL_DATA = os.environ.get("ODGBENCH_DATA")


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def isolated_folders(tmp_path, shared_cache, monkeypatch):
    """Keep every test away from the user's own folders, and from the datasets' public hosts."""
    monkeypatch.setenv("ODGBENCH_CACHE", str(shared_cache))
    monkeypatch.setenv("ODGBENCH_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("ODGBENCH_RESULTS", str(tmp_path / "runs"))
    monkeypatch.setenv("ODGBENCH_MIRROR", (tmp_path / "no-mirror").as_uri())


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ODGBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA or not Path(REAL_DATA).is_dir():
        pytest.skip("needs the real datasets: point ODGBENCH_DATA at them")
    return Path(REAL_DATA).resolve()


@pytest.fixture(scope="session")
def imagenet_resnet():
    import timm

    try:
        return timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=0).eval()
    except Exception as error:
        pytest.skip(f"needs the weights of ResNet-18: {type(error).__name__}")


@pytest.fixture(scope="session")
def small_resnet(tmp_path_factory):
    """`--backbone` for a file of random weights, which needs no download."""
    import timm
    import torch

    torch.manual_seed(0)
    network = timm.create_model("test_resnet", zero_init_last=False)
    network(torch.rand(8, 3, 32, 32))  # so that BatchNorm has statistics to fold
    file = tmp_path_factory.mktemp("weights") / "small.pth"
    torch.save(network.state_dict(), file)
    return f"test_resnet:{file}"


@pytest.fixture
def tree(tmp_path):
    """Three tiny domains a, b and c, of the classes cat, dog, fox and owl."""
    from support.trees import make_tree

    return make_tree(tmp_path / "pets")


@pytest.fixture
def cli():
    """Call the command line in this process."""
    from click.testing import CliRunner

    from odgbench.cli import main

    return lambda *arguments: CliRunner().invoke(
        main, [*map(str, arguments)], catch_exceptions=False
    )
