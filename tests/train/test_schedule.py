import pytest

from train.__main__ import main
from train.commands import learn
from train.loop.schedule import EVERY_STAGE, Choices, Schedule
from train.text.sizes import gpt_name

USUAL = Schedule(4, 1e-3, 16)


def test_a_choice_for_a_stage_outranks_one_for_all_which_outranks_the_usual():
    choices = Choices(None, {EVERY_STAGE: 0.1, "gpt": 0.2}, {"sat": 2}, seed=7)
    assert choices.schedule("gpt", USUAL) == Schedule(4, 0.2, 16, 7)
    assert choices.schedule("sat", USUAL) == Schedule(4, 0.1, 2, 7)
    assert Choices().schedule("sat", USUAL) == USUAL


def test_runs_with_other_seeds_share_no_epochs_order():
    first, second = (set(Schedule(500, 1, 1, seed).epoch_seeds()) for seed in (0, 1))
    assert len(first) == len(second) == 500
    assert not first & second


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--learning-rate", "0"),
        ("--learning-rate", "nan"),
        ("--learning-rate", "0,001"),
        ("--learning-rate", "decoder=1e-3"),
        ("--batch-size", "gpt=1.5"),
        ("--seed", "-1"),
    ],
)
def test_a_bad_value_is_named(capsys, flag, value):
    with pytest.raises(SystemExit):
        main(["all", "--data", "x.csv", "--out", "x", f"{flag}={value}"])
    error = capsys.readouterr().err
    assert any(repr(part) in error for part in value.split("="))


@pytest.mark.parametrize(
    ("flags", "gpt"),
    [
        ([], "distilbert/distilgpt2"),
        (["--size", "paper"], "openai-community/gpt2"),
        (["--size", "paper", "--gpt", "mine"], "mine"),
    ],
)
def test_the_size_chooses_the_gpt_unless_the_user_does(monkeypatch, flags, gpt):
    recipes = []
    monkeypatch.setattr(learn, "train_all", lambda *given: recipes.append(given[-1]))
    assert main(["all", "--data", "x.csv", "--out", "x", *flags]) == 0
    assert gpt_name(recipes[0].gpt, recipes[0].choices) == gpt
