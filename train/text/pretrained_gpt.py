"""A pretrained GPT-2 with all its layers, and its vocabulary fitted to reports."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import torch
from tokenizers import Tokenizer, pre_tokenizers

from cxrcap.errors import CxrcapError
from cxrcap.language.prompts import GPT_MARKERS
from cxrcap.models.gpt import GptConfig, Network, build_network
from cxrcap.models.tokenizer import GptTokenizer

PRETRAINED_GPT = "distilbert/distilgpt2"
CONTEXT_LENGTH = 384
_WHOLE_WORD_COUNT = 25  # a rarer word keeps its pieces, whose embeddings are pretrained
_MOST_WORDS = 4000


def _whole_tokenizer(name: str) -> Tokenizer:
    from transformers import AutoConfig, AutoTokenizer  # takes seconds

    if (kind := AutoConfig.from_pretrained(name).model_type) != "gpt2":
        raise CxrcapError(f"{name} is a {kind} model. Choose a GPT-2, such as {PRETRAINED_GPT}.")
    return AutoTokenizer.from_pretrained(name).backend_tokenizer


def _word_merges(words: Sequence[Sequence[str]]) -> list[tuple[str, str]]:
    """Byte-pair merges go on until each of these words is one token."""
    merges = []
    while pairs := Counter(pair for word in words for pair in pairwise(word)):
        first, second = max(pairs, key=lambda pair: (pairs[pair], pair))
        merges.append((first, second))
        joined = (
            f" {' '.join(w)} ".replace(f" {first} {second} ", f" {first}{second} ") for w in words
        )
        words = [word.split() for word in joined]
    return merges


def report_tokenizer(name: str, texts: Sequence[str]) -> GptTokenizer:
    """The model's own tokenizer, without the tokens that `texts` never need.

    It still spells any text. Common words that it cut into pieces (pneum-oth-or-ax) become one
    token, which shortens a report by a fifth.
    """
    whole = _whole_tokenizer(name)
    counts = Counter(
        word for text in texts for word, _ in whole.pre_tokenizer.pre_tokenize_str(f" {text}")
    )
    spelled = {
        tuple(token.value for token in whole.model.tokenize(word)): count
        for word, count in counts.most_common(_MOST_WORDS)
    }
    stored = json.loads(whole.to_str())
    parts = {first + second: (first, second) for first, second in stored["model"]["merges"]}
    kept, wanted = set(pre_tokenizers.ByteLevel.alphabet()), set().union(*spelled)
    while wanted := wanted - kept:
        kept |= wanted
        wanted = {part for token in wanted for part in parts.get(token, ())}
    added = _word_merges([word for word, n in spelled.items() if n >= _WHOLE_WORD_COUNT])
    tokens = [*GPT_MARKERS, *sorted(kept, key=whole.get_vocab().__getitem__), *map("".join, added)]
    stored["model"]["vocab"] = {token: index for index, token in enumerate(dict.fromkeys(tokens))}
    stored["model"]["merges"] = [pair for token, pair in parts.items() if token in kept] + added
    stored |= {"added_tokens": [], "post_processor": None}
    return GptTokenizer(Tokenizer.from_str(json.dumps(stored)))


@torch.no_grad()
def pretrained_gpt(name: str, tokenizer: GptTokenizer) -> Network:
    """A token that the model never had starts as the mean of its pieces."""
    from transformers import GPT2LMHeadModel

    torch.manual_seed(0)
    whole, source = _whole_tokenizer(name), GPT2LMHeadModel.from_pretrained(name)

    def pieces(token: str, spelling: str) -> list[int]:
        if token in tokenizer.markers:  # the line break sets it apart from the word itself
            return list(whole.encode(f" {token.strip('<>').replace('_', ' ')}\n").ids)
        own = whole.token_to_id(token) if tokenizer.spells_any_text else None
        return list(whole.encode(spelling).ids) if own is None else [own]

    rows = map(pieces, tokenizer.tokens, tokenizer.spellings)
    weights = source.transformer.state_dict()
    weights["wte.weight"] = torch.stack([weights["wte.weight"][row].mean(dim=0) for row in rows])
    config = replace(GptConfig.of(source), vocab_size=len(tokenizer), n_positions=CONTEXT_LENGTH)
    weights["wpe.weight"] = weights["wpe.weight"][:CONTEXT_LENGTH]
    return build_network(config, {name: tensor.clone() for name, tensor in weights.items()})
