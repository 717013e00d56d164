import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from cxrcap import CxrcapError
from train.cluster import mixed_precision
from train.loop import fit

from ..films import ROOT
from .two_processes import learn

LAUNCH = ["torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]


def load(rows, random):
    return rows, torch.tensor(random.random((4, 3))).float(), os.getpid()


def test_a_killed_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("train.loop._SAVE_EVERY_SECONDS", -1)

    def run(name, dies_at=None):
        torch.manual_seed(0)
        model = torch.nn.Linear(3, 1)

        def loss_of(batch):
            if batch == [dies_at]:
                raise KeyboardInterrupt
            return model(torch.randn(4, 3)).square().mean()

        batches = [[step] for step in range(8)]
        fit(model, batches, loss_of, learning_rate=0.1, state_file=tmp_path / name)
        return model.weight

    with pytest.raises(KeyboardInterrupt):
        run("killed", dies_at=5)
    assert torch.equal(run("killed", dies_at=0), run("unbroken"))


def test_batches_from_workers_are_the_same_after_a_kill_and_without_workers(tmp_path, monkeypatch):
    monkeypatch.setattr("train.loop._SAVE_EVERY_SECONDS", -1)
    makers = set()

    def run(name, workers, dies_at=None):
        monkeypatch.setenv("CXRCAP_WORKERS", workers)
        torch.manual_seed(0)
        model = torch.nn.Linear(3, 1)

        def loss_of(batch):
            rows, inputs, maker = batch
            makers.add(maker)
            if rows == [dies_at]:
                raise KeyboardInterrupt
            return model(inputs).square().mean()

        batches = [[step] for step in range(40)]
        fit(model, batches, loss_of, load=load, learning_rate=0.1, state_file=tmp_path / name)
        return model.weight

    with pytest.raises(KeyboardInterrupt):
        run("killed", "2", dies_at=9)
    assert len(makers - {os.getpid()}) == 2
    assert torch.equal(run("killed", "1", dies_at=0), run("unbroken", "0"))


def test_the_best_checkpoint_is_kept_not_the_last(tmp_path):
    model, scores, weights = torch.nn.Linear(1, 1), iter([1.0, 3.0, 2.0, 0.0]), []

    def check(checked):
        weights.append(checked.bias.item())
        return {"score": next(scores)}

    how = {"learning_rate": 0.1, "state_file": tmp_path / "state", "choose_by": "score"}
    fit(model, [[0]] * 8, lambda _: model.bias.sum(), check=check, **how)
    assert model.bias.item() == weights[1] != weights[3]


def test_a_run_that_diverges_ends_in_an_error_not_a_model(tmp_path):
    model, how = torch.nn.Linear(1, 1), {"learning_rate": 0.1, "state_file": tmp_path / "state"}
    with pytest.raises(CxrcapError, match="diverged"):
        fit(model, [[0]] * 3, lambda _: model.bias.sum() * torch.nan, **how)
    assert not how["state_file"].exists()


@pytest.mark.parametrize(
    ("device", "capability", "launched", "chosen", "expected"),
    [
        ("cuda", 8, "no", "", "bf16"),  # as `accelerate launch` leaves it
        ("cuda", 7, "no", "", "fp16"),  # a T4
        ("cuda", 8, "fp16", "", "fp16"),
        ("cuda", 8, "no", "fp32", "no"),
        ("cpu", 8, "no", "", "no"),
    ],
)
def test_precision(monkeypatch, device, capability, launched, chosen, expected):
    card = SimpleNamespace(major=capability)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.current_device", lambda: 0)
    monkeypatch.setattr("torch.cuda.get_device_properties", lambda _: card)
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", launched)
    monkeypatch.setenv("CXRCAP_PRECISION", chosen)
    assert mixed_precision(device) == expected


def test_an_unknown_precision_is_refused(monkeypatch):
    monkeypatch.setenv("CXRCAP_PRECISION", "half")
    with pytest.raises(CxrcapError, match="not fp32, fp16 or bf16"):
        mixed_precision("cpu")


@pytest.mark.slow
def test_processes_wait_for_hours_while_one_fills_the_cache():
    script = (
        "import torch; from train.cluster import accelerator; accelerator();"
        "group = torch.distributed.group.WORLD._get_backend(torch.device('cpu'));"
        "assert group.options._timeout.days >= 1"
    )
    command = [sys.executable, "-m", *LAUNCH, "--no-python", sys.executable, "-c", script]
    subprocess.run(command, cwd=ROOT, check=True, timeout=300)


@pytest.mark.slow
def test_two_processes_learn_what_one_does(tmp_path):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
    learn(tmp_path / "one")
    script = ["-m", "tests.train.two_processes", tmp_path / "two"]
    subprocess.run([sys.executable, "-m", *LAUNCH, *script], cwd=ROOT, check=True, timeout=300)

    alone, count = torch.load(tmp_path / "one" / "0.pt")
    shared, counts = zip(*(torch.load(tmp_path / "two" / f"{n}.pt") for n in (0, 1)), strict=True)
    assert alone[0].tolist() == pytest.approx([1, 1, 0, 0, 0], abs=0.2)
    assert all(torch.allclose(weights, alone, atol=1e-5) for weights in shared)
    assert sum(counts) == count > max(counts)
