import pytest
import torch

from cxrcap.models.ensemble import MEMBERS
from train.concepts import METHODS, build_ensemble
from train.concepts.image_retrieval import _main_axes, vote
from train.concepts.training import Training
from train.data.features import encode
from train.loop.schedule import Choices
from train.metrics.scores import aurocs


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    """Each of 20 concepts lights its own channel."""
    torch.manual_seed(0)
    work, labels = tmp_path_factory.mktemp("concepts"), (torch.rand(200, 20) < 0.2).float()
    maps = labels[:, :, None, None] + 0.1 * torch.randn(200, 20, 2, 2)
    features = encode(lambda m: (m, m[:, :, 0, 0]), maps.split(64), 200, work / "f.h5")
    return Training(features, labels, None, work, Choices(epochs=12))


@pytest.mark.parametrize("name", sorted(METHODS.keys() - {"blend"}))
def test_every_opinion_of_every_method_learns(training, name):
    members = training.features.each(build_ensemble(METHODS[name], training).member_scores)
    for member in METHODS[name].members:
        scores = members[:, :, MEMBERS.index(member)].numpy()
        assert aurocs(training.labels.bool().numpy(), scores).mean() > 0.9


def test_two_neighbours_carry_a_concept_and_otherwise_the_nearest_does():
    agreeing = [[1, 0, 0], [0, 1, 0], [0, 1, 0], [0, 0, 0]]
    differing = [[0, 0, 1], [0, 1, 0], [1, 0, 0], [0, 0, 0]]
    assert vote(torch.tensor([agreeing, differing]).bool()).tolist() == [[0, 1, 0], [0, 0, 1]]


def test_films_that_are_all_alike_still_give_axes(chest_draft):
    pooled = torch.tensor(chest_draft.reading.features).float().mean(dim=(1, 2)).repeat(8, 1)
    assert _main_axes(pooled - pooled.mean(dim=0)).isfinite().all()
