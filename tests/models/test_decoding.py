import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import GPT2Config, GPT2Model

from cxrcap.language.labeller import Mention
from cxrcap.language.rules import finding_rule
from cxrcap.language.vocabulary import UNKNOWN, Vocabulary
from cxrcap.models.gpt import CONTEXT_LENGTH, Gpt, GptConfig, SpeculativeDecoder
from cxrcap.models.search import best_sentence, likeliest


@torch.no_grad()
def test_an_uncut_gpt_equals_that_of_transformers():
    torch.manual_seed(0)
    theirs = GPT2Model(GPT2Config(vocab_size=20, n_layer=2, n_positions=CONTEXT_LENGTH)).eval()
    ours = Gpt(GptConfig(20, layers=2, heads=12, neurons=3072))
    ours.load_state_dict(theirs.state_dict())
    tokens = torch.randint(20, (2, 9))
    expected = theirs(tokens).last_hidden_state @ theirs.wte.weight.T
    assert torch.allclose(ours(tokens), expected, atol=1e-4)


texts = st.lists(st.integers(1, 3), min_size=1, max_size=6).map(tuple)


@settings(max_examples=25)
@given(questions=st.lists(texts, max_size=8), guess=texts)
def test_a_guess_never_changes_what_gpt_chooses(engine, questions, guess):
    gpt = engine.model.gpt
    decoder = SpeculativeDecoder(gpt, lambda _: guess)
    for tokens in questions:
        expected = likeliest(gpt(torch.tensor([tokens], device=engine.device))[0])[-1]
        found = decoder.choices_after(tokens)
        assert [p for p, _ in found] == pytest.approx([p for p, _ in expected], abs=1e-3)


def test_the_search_gives_the_likeliest_sentence_that_is_true():
    vocabulary = Vocabulary([UNKNOWN, ".", "left", "right", "no", "effusion"])
    after = {(): {4: 0.6, 3: 0.3, 2: 0.1}, **{(word,): {5: 1.0} for word in (2, 3, 4)}}

    def search(**details):
        def choices_after(tokens):
            return [(math.log(p), token) for token, p in after.get(tokens, {1: 1.0}).items()]

        return best_sentence(
            choices_after, vocabulary, finding_rule(Mention("effusion", **details))
        )

    assert search(side="left") == "left effusion"
    assert search(severity="large") is None
