"""Every torch model on the GPU: its scores and gradients against the CPU's, and its speed beside its plain version.

Without a GPU, the GPU's code runs on the CPU, with tiny sizes.
"""

import traceback
from contextlib import nullcontext
from unittest.mock import patch

import torch

import bench
from bench.data.simulate import SHAPES, simulate
from bench.device import PADDING_DEVICES, Hardware
from bench.planning.registry import groups
from bench.training.device_trial import TOLERANCE, Outcome
from bench.training.trainable import Trainable
from tests import tiny
from tests.invented import with_uneven_texts
from tests.reference.modern import EVERY_PLAIN
from tests.speed.timing import clicks_per_second, plain_clicks_per_second, training_of, unbuilt

MINILM = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
T5_SMALL = {"d_model": 512, "d_kv": 64, "d_ff": 2048, "num_layers": 6, "num_heads": 8}
BFLOAT16_TOLERANCE = 0.25


def as_on_a_gpu():
    return patch("bench.device.PADDING_DEVICES", PADDING_DEVICES | {"cpu"})


def random_models(folder, full_size):
    bert = str(tiny.write_bert(folder / "bert", **(MINILM if full_size else {})))
    t5 = str(tiny.write_t5(folder / "t5", **(T5_SMALL if full_size else {})))
    sizes = {} if full_size else {"filters": 16, "heads": 2, "head_size": 8, "tuned_layers": 1, "batch_size": 16}
    return {"words": bert, "encoder": bert, "teacher": bert, "backbone": t5} | sizes


def gaps_to_cpu(name, settings, train, hardware):
    """In float32 and in bfloat16: those of the scores and of the gradient."""
    expected = Outcome.of(unbuilt(name, **settings), train, Hardware.choose("cpu", "float32"))
    with as_on_a_gpu() if hardware.device.type == "cpu" else nullcontext():
        found = [
            Outcome.of(unbuilt(name, **settings), train, Hardware(hardware.device, half)) for half in (False, True)
        ]
    return [one.gaps(expected) for one in found]


def check(name, settings, split, hardware):
    exact, rounded = gaps_to_cpu(name, settings, split.train, hardware)
    is_close = all(gap < TOLERANCE for gap in exact) and all(gap < BFLOAT16_TOLERANCE for gap in rounded)
    steps, training = 2 if hardware.device.type == "cpu" else 20, training_of(unbuilt(name, **settings), split)
    line = (
        "".join(f"{gap:10.1e}" for gap in (*exact, *rounded)) + f"{(ours := clicks_per_second(training, steps)):10,.0f}"
    )
    if name in (*EVERY_PLAIN, "pbnr-1-1-star"):
        plain = plain_clicks_per_second(name, training, split.articles, max(1, steps // 4))
        line += f"{plain:10,.0f}{ours / plain:7.1f}x"
    print(f"{name:18}{line}{'' if is_close else '  DIFFERS'}", flush=True)
    return is_close


def check_all(folder, names):
    """Gives the exit status."""
    hardware = Hardware.choose("mps" if torch.mps.is_available() else "auto")
    is_gpu = hardware.device.type != "cpu"
    simulate(folder / "data", SHAPES["mind-small"].scaled(0.03) if is_gpu else SHAPES["demo"].scaled(0.2))
    split = bench.load(with_uneven_texts(folder / "data", folder / "uneven")).split()
    shared = random_models(folder, is_gpu)
    special = {"llm": {"backbone": tiny.write_language_model(folder / "llama", "llama"), "fine_tune": "whole"}}
    print(f"torch {torch.__version__}, {hardware.describe()}")
    print(f"{'':18}{'float32 gap':>20}{'bfloat16 gap':>20}{'clicks/s':>20}")
    print(f"{'':18}{''.join(f'{title:>10}' for title in ('scores', 'gradient') * 2 + ('ours', 'plain'))}")
    failed = []
    for name in names or [name for name in groups()["all"] if isinstance(unbuilt(name), Trainable)]:
        try:
            if not check(name, shared | special.get(name, {}) | {"device": hardware.device.type}, split, hardware):
                failed.append(name)
        except Exception:
            traceback.print_exc()
            failed.append(name)
    print(f"Failed: {', '.join(failed)}" if failed else "All agree with the CPU.")
    return int(bool(failed))
