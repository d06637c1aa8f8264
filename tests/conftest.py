import json
import os
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

import bench  # noqa: F401  (it must come before Hugging Face's client, which the reference models import)

# Tests run side by side, one per core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    os.environ["NEWSBENCH_CACHE"] = str(folder := tmp_path_factory.mktemp("cache"))
    return folder


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """A folder with a fifth of the demo."""
    from bench.data.simulate import SHAPES, simulate

    simulate(folder := tmp_path_factory.mktemp("data") / "small", SHAPES["demo"].scaled(0.2), seed=1)
    return folder


@pytest.fixture(scope="session")
def split(small):
    from bench import load

    return load(small).split()


@pytest.fixture
def uneven(small):
    from bench import load
    from tests.invented import with_uneven_texts

    return load(with_uneven_texts(small, "uneven")).split()


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Settings that swap every pretrained model for a tiny random one, with a few steps of training."""
    from tests.tiny import write_bert, write_t5

    folder = tmp_path_factory.mktemp("models")
    bert, t5 = str(write_bert(folder / "bert")), str(write_t5(folder / "t5"))
    shared = {
        "words": bert,
        "encoder": bert,
        "teacher": bert,
        "backbone": t5,
        "max_steps": 3,
        "precision": "float32",
        "device": "cpu",
        "filters": 16,
        "tuned_layers": 1,
    }
    return shared | {"heads": 2, "head_size": 8}


@pytest.fixture
def make(tiny):
    """A model by name, with tiny settings."""
    from bench.planning.loading import load_class
    from bench.planning.registry import ModelRef

    def build(name, seed=0, **overrides):
        kind = load_class(ModelRef.find(name))
        config = kind.config_type(overrides)
        fitting = {key: value for key, value in tiny.items() if key in config.model_fields}
        return kind(config.model_validate(fitting | overrides), seed)

    return build


@pytest.fixture
def tiny_config(tiny):
    """The tiny settings as ./bench.toml."""
    Path("bench.toml").write_text("[all]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in tiny.items()))


@pytest.fixture
def cli(monkeypatch):
    """Runs `bench`, and insists on the exit status and on the absence of a traceback."""
    from bench.cli import main

    def invoke(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["bench", *map(str, arguments)])
        result = CliRunner().invoke(main, sys.argv[1:], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def real_data():
    if not os.environ.get("NEWSBENCH_TEST_DATA"):
        pytest.skip("NEWSBENCH_TEST_DATA does not name a folder of real data")
    return Path(os.environ["NEWSBENCH_TEST_DATA"])
