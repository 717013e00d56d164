"""With a limit of almost no time, each piece does one unit of work, so every stop is tried."""

import subprocess
import sys
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from cxrcap.models.checkpoint import load_model, shipped_model
from cxrcap.support.time_limit import OutOfTime, must_stop, time_limit
from train.__main__ import main
from train.commands.arguments import parse
from train.data.crops import Crops
from train.data.features import FilmEncoder, encode
from train.data.films import LabelledFilm
from train.data.image_cache import ImageCache
from train.data.pieces import while_time_lasts
from train.loop import fit

from ..films import ROOT, SHARED, needs_shared
from .test_loop import LAUNCH

NO_TIME = 1e-12


def in_pieces(work):
    """What it gives at last, and where it stopped before."""
    stops = []
    while True:
        try:
            with time_limit(NO_TIME):
                return work(), stops
        except OutOfTime as stop:
            assert str(stop) not in stops, "a piece got no further"
            stops.append(str(stop))


def test_training_in_pieces_ends_as_an_unbroken_run_does(tmp_path):
    def learn(name):
        torch.manual_seed(0)
        weights = []
        for stage in ("first", "second"):  # the second starts from what the first left to chance
            model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4))
            fit(
                model,
                [[0]] * 4,
                lambda _, model=model: model(torch.randn(5, 3)).relu().mean(),
                learning_rate=0.1,
                average=True,
                state_file=tmp_path / f"{name}-{stage}.state",
            )
            weights += model.state_dict().values()
        return weights, (tmp_path / f"{name}-second.curve").read_text()

    (weights, curve), stops = in_pieces(lambda: learn("pieces"))
    whole, whole_curve = learn("whole")
    assert all(map(torch.equal, weights, whole)) and curve == whole_curve
    assert len(stops) == 7
    assert "'pieces-first', with 1 of 4 steps" in stops[0]


def test_films_crops_and_features_are_made_in_pieces(tmp_path):
    paths = [tmp_path / f"{number}.png" for number in range(10)]
    for number, path in enumerate(paths):
        Image.fromarray(
            np.random.default_rng(number).integers(256, size=(120, 120), dtype="u1")
        ).save(path)

    def encoder(squares):
        return squares[:, :, :4, :4].clone(), squares.mean(dim=(2, 3))

    def make(work):
        work.mkdir(exist_ok=True)
        films, random = [LabelledFilm(path, "nih", {}) for path in paths], np.random.default_rng(0)
        with ImageCache(paths, [work / "pictures.h5"]) as pictures:
            crops = Crops(pictures, paths, None, work / "crops.npz")
            own = FilmEncoder(encoder, None, 16).features(pictures, films, work / "train.h5")
            varied = (squares + random.random() for squares in crops.batches(paths, 16))
            others = encode(encoder, varied, len(paths), work / "gate.h5")
            return [one.maps(range(len(paths))) for one in (own, others)]

    maps, stops = in_pieces(lambda: make(tmp_path / "pieces"))
    assert all(map(torch.equal, maps, make(tmp_path / "whole")))
    stages = {stop.split("'")[1] for stop in stops}
    assert stages == {"Reading films", "Finding chests", "Encoding train", "Encoding gate"}


def test_a_piece_that_is_slow_to_start_still_works_for_a_tenth_of_its_time(monkeypatch):
    seconds = iter([0, 100, 105, 107])
    monkeypatch.setattr(
        "cxrcap.support.time_limit.time", SimpleNamespace(monotonic=seconds.__next__)
    )
    with time_limit(1):
        assert [must_stop() for _ in range(3)] == [False, False, True]


def test_full_is_all_with_other_defaults():
    full, usual = (vars(parse([name, "--data", "d", "--out", "o"])) for name in ("full", "all"))
    assert {name: value for name, value in full.items() if usual[name] != value} == {
        "command": "full",
        "encoder": "efficientnet_b0_384",
        "teachers": ["dinov2_base", "convnext_tiny", "efficientnetv2_s"],
        "minutes": 10,
    }


def refit(out):
    data = ["--data", str(SHARED / "openi" / "studies.csv"), "--limit", "10", "--epochs", "1"]
    return ["refit", *data, "--gpt", str(shipped_model()), "--out", str(out)]


def test_a_command_says_how_far_it_got_and_exits_with_75(monkeypatch, capsys):
    def run(*_):
        return str(list(while_time_lasts("abc", "Reading films", 3)))

    monkeypatch.setattr("train.commands.learn.run", run)
    assert main([*refit("out"), "--minutes", str(NO_TIME)]) == 75
    said = capsys.readouterr().out
    assert "'Reading films', with 1 of 3 films" in said and "again" in said
    assert main(refit("out")) == 0


@needs_shared
@pytest.mark.slow
def test_a_refit_in_pieces_gives_the_same_model(tmp_path):
    for piece in count():
        if main([*refit(tmp_path / "pieces"), "--minutes", "0.01"]) == 0:
            break
        assert piece < 100
    assert main(refit(tmp_path / "whole")) == 0
    assert load_model(tmp_path / "pieces").version == load_model(tmp_path / "whole").version


@pytest.mark.slow
def test_two_processes_stop_together_and_learn_the_same_in_pieces(tmp_path):
    script = ["-m", "tests.train.two_in_pieces", tmp_path]
    subprocess.run([sys.executable, "-m", *LAUNCH, *script], cwd=ROOT, check=True, timeout=300)
    assert (tmp_path / "0.txt").read_text() == (tmp_path / "1.txt").read_text() != ""
