"""What can be known about GPUs without one."""

import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from bench import FitContext
from bench.device import Hardware
from bench.training import parallel
from tests.gpu.checks import as_on_a_gpu
from tests.gpu.counting import OperationCount
from tests.invented import ROOT, fitted, scored
from tests.speed.timing import training_of
from tests.tiny import write_encoder, write_t5


def test_make_gpu_finds_that_the_gpus_code_gives_the_cpus_scores_and_gradients():
    names = ["nrms", "lstur", "caum", "npa", "miner", "pbnr-1-1-star", "pbnr-cached"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    done = subprocess.run([sys.executable, "-m", "tests.gpu", *names], cwd=ROOT, env=offline, capture_output=True)
    assert done.returncode == 0 and b"All agree" in done.stdout, (done.stdout + done.stderr).decode()


@pytest.mark.parametrize(("name", "limit"), [("lstur", 400), ("nrms", 400), ("pbnr-1-1-star", 1000)])
def test_a_step_sends_few_operations(make, split, name, limit):
    as_deep_as_t5_small = {"backbone": str(write_t5(Path("t5"), num_layers=6))} if "pbnr" in name else {}
    with as_on_a_gpu():
        training = training_of(make(name, precision="bfloat16", **as_deep_as_t5_small), split)
        training.step()
        print(count := OperationCount().of(training.step))
    assert limit / 4 < count < limit


@pytest.mark.parametrize(("kind", "is_one_batch"), [("bert", True), ("mpnet", True), ("convbert", False)])
def test_a_tuned_encoder_gets_one_padded_batch_unless_it_would_read_the_padding(make, uneven, kind, is_one_batch):
    model = fitted(make("plm-nr", encoder=str(write_encoder(Path(kind), kind))), uneven)
    expected, calls = scored(model, uneven), []
    model.network.states.encoder.layers[0].register_forward_hook(lambda *_: calls.append(1))
    with as_on_a_gpu():
        np.testing.assert_allclose(scored(model, uneven), expected, atol=1e-5)
    assert (len(calls) == 1) == is_one_batch


@pytest.fixture
def one_gpu(monkeypatch):
    answers = {"is_available": True, "device_count": 1, "is_bf16_supported": True, "set_device": None}
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, Mock(return_value=answer))


def test_two_ranks_share_one_gpu(one_gpu, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert Hardware.choose().device == torch.device("cuda", 0)


def test_attention_never_goes_to_cudnn(one_gpu):
    with Hardware.choose().autocast():
        assert torch.backends.cuda.mem_efficient_sdp_enabled() and not torch.backends.cuda.cudnn_sdp_enabled()
    assert torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize(("ranks_here", "groups"), [(1, 1), (2, 0)])
def test_nccl_needs_a_gpu_per_rank_and_its_group_ends_with_the_fit(one_gpu, monkeypatch, ranks_here, groups):
    def gather(answers, own):
        answers[:] = [own] * len(answers)

    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(ranks_here))
    monkeypatch.setattr(parallel, "dist", dist := Mock(get_world_size=lambda: 2, all_gather_object=gather))
    monkeypatch.setattr(torch.nn.parallel, "DistributedDataParallel", Mock())
    network = Mock(parameters=lambda: iter([Mock(is_cuda=True)]), modules=list)
    with pytest.raises(ZeroDivisionError), parallel.shared(network, Mock()):
        raise ZeroDivisionError
    assert dist.new_group.call_count == dist.destroy_process_group.call_count == groups


@pytest.mark.parametrize("name", ["semantic", "docvec"])
def test_the_sentence_encoder_keeps_to_the_cpu_when_asked(make, split, monkeypatch, name):
    def choose(device="auto", precision="auto"):
        asked.append(device)
        return Hardware(torch.device("cpu"), False)

    asked = []
    monkeypatch.setenv("NEWSBENCH_CACHE", str(Path("empty").resolve()))
    monkeypatch.setattr(Hardware, "choose", choose)
    scored(fitted(make(name, device="cpu"), split), split)
    assert set(asked) == {"cpu"}


@pytest.mark.parametrize("fault", [None, "other scores", "a missing operation"])
def test_apples_gpu_is_used_only_if_it_gives_the_cpus_results(make, split, monkeypatch, tmp_path, fault):
    class Apple(Hardware):
        def autocast(self):
            if fault == "a missing operation":
                raise NotImplementedError
            return super().autocast()

    apple, choose = Apple(torch.device("cpu"), bfloat16=fault == "other scores"), Hardware.choose
    expected = scored(fitted(make("lstur"), split), split)
    monkeypatch.setattr("bench.training.device_trial.TOLERANCE", 1e-5)  # bfloat16 stands in for a device that errs
    monkeypatch.setattr(torch.mps, "is_available", lambda: True)
    monkeypatch.setattr(
        Hardware, "choose", lambda device, precision: apple if device == "mps" else choose("cpu", precision)
    )
    (model := fitted(make("lstur", device="auto"), split, FitContext())).save(tmp_path)
    (loaded := make("lstur", device="auto")).load(tmp_path)
    assert (model.hardware is apple) == (loaded.hardware is apple) == (fault is None)
    np.testing.assert_array_equal(scored(loaded, split), expected)
