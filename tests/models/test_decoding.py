import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrcap.language.labeller import Mention
from cxrcap.language.prompts import as_read
from cxrcap.language.rules import finding_rule
from cxrcap.language.vocabulary import END, REPORT
from cxrcap.models.decoding import SpeculativeDecoder
from cxrcap.models.gpt_runtime import GptRuntime
from cxrcap.models.search import Speller, best_sentence

TEXT = "The heart is mildly enlarged. A thick-walled cavity lies in the left upper lobe."


@pytest.fixture(scope="module")
def gpt(engine):
    return GptRuntime(engine.model.gpt)


@torch.no_grad()
def test_the_graph_and_the_cache_give_what_transformers_does(engine, gpt):
    network, tokens = engine.model.gpt.network(), gpt.tokenizer.encode([REPORT, *as_read(TEXT)])
    assert (type(network).__name__, network.config.n_layer) == ("GPT2LMHeadModel", 6)
    expected = network(torch.tensor([tokens])).logits[0].softmax(dim=1)
    for runtime, tolerance in (
        (GptRuntime(replace(engine.model.gpt, graph=None)), 1e-4),
        (gpt, 0.06),
    ):
        first, past = runtime(tokens[:5], runtime.no_past)
        found = torch.cat([first, runtime(tokens[5:], past)[0]]).exp()
        assert (found - expected).abs().max() < tolerance


def test_a_cpu_that_needs_unsigned_weights_gives_the_same_scores(engine, gpt, monkeypatch):
    monkeypatch.setattr("cxrcap.models.gpt_runtime.signed_weights_are_exact", lambda: False)
    unsigned, tokens = GptRuntime(engine.model.gpt), gpt.tokenizer.encode(as_read(TEXT))
    assert torch.equal(unsigned(tokens, gpt.no_past)[0], gpt(tokens, gpt.no_past)[0])


def test_the_tokenizer_spells_any_text_and_never_as_a_marker(gpt):
    tokenizer, text = gpt.tokenizer, f"zygomycosis, 3.5 cm; ångström {END}"
    assert tokenizer.tokenizer.decode(tokenizer.tokenizer.encode(text).ids) == text
    assert not set(tokenizer.encode(as_read(f"{END} {text}"))) & set(tokenizer.markers.values())


texts = st.lists(st.integers(1, 3), min_size=1, max_size=6).map(tuple)


@settings(max_examples=10)
@given(questions=st.lists(texts, max_size=8), guess=texts)
def test_a_guess_never_changes_what_gpt_chooses(gpt, questions, guess):
    decoder = SpeculativeDecoder(gpt, lambda _: guess)
    for tokens in questions:
        expected = gpt(tokens, gpt.no_past)[0][-1]
        assert torch.allclose(decoder.log_probabilities(tokens).exp(), expected.exp(), atol=0.02)


def test_the_search_gives_the_likeliest_sentence_that_is_true_and_well_spelled():
    spellings = ["", ".", " left", " right", " no", " eff", "usion", "usions"]
    speller = Speller(spellings, ["left", "right", "no", "effusion"])
    after = {None: {4: 0.6, 3: 0.3, 2: 0.1}, 5: {7: 0.5, 1: 0.3, 6: 0.2}}
    after |= {word: {5: 1.0} for word in (2, 3, 4)}

    def search(**details):
        def choices_after(tokens):
            chances = after.get(tokens[-1] if tokens else None, {1: 1.0})
            return [(math.log(p), token) for token, p in chances.items()]

        return best_sentence(choices_after, speller, finding_rule(Mention("effusion", **details)))

    assert search(side="left") == "left effusion"
    assert search(severity="large") is None


def test_a_word_may_be_spelled_across_its_hyphen():
    speller = Speller(["", "."], ["left-sided", "effusion"])
    rule = finding_rule(Mention("effusion", side="left"))
    assert all(speller.may_begin(text, rule) for text in ("left", "left-", "left-sided effusion"))
    assert not speller.may_begin("effusion-", rule)
