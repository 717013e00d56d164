"""A pretrained GPT-2 with all its layers, and its vocabulary fitted to reports."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import torch
from huggingface_hub import is_offline_mode
from tokenizers import Tokenizer, models, pre_tokenizers

from cxrcap.errors import CxrcapError
from cxrcap.language.prompts import GPT_MARKERS
from cxrcap.models.checkpoint import Model, is_model_folder, load_model
from cxrcap.models.gpt import GptConfig, Network, build_network
from cxrcap.models.tokenizer import GptTokenizer

PRETRAINED_GPT = "distilbert/distilgpt2"
CONTEXT_LENGTH = 384
_WHOLE_WORD_COUNT = 25  # a rarer word keeps its pieces, whose embeddings are pretrained
_MOST_WORDS = 4000
_BYTES = frozenset(pre_tokenizers.ByteLevel.alphabet())


def model_with_gpt(name: str) -> Model:
    model = load_model(Path(name))
    if not model.gpt.tokenizer.spells_any_text:
        raise CxrcapError(f"The GPT in {name} is of an earlier format. Leave out --gpt.")
    return model


@contextmanager
def _fetching(name: str, part: str) -> Iterator[None]:
    """The hub's errors run to many lines, and their classes vary with what went wrong."""
    try:
        yield
    except Exception as error:
        if Path(name).exists():
            advice = "Give a folder that `save_pretrained` wrote, for both model and tokenizer."
        elif is_offline_mode():
            advice = (
                "It is not in the cache, and HF_HUB_OFFLINE is set. Unset it, or give a folder."
            )
        else:
            advice = "Check the name or path, and that huggingface.co can be reached."
        raise CxrcapError(f"The {part} of the GPT {name} cannot be loaded. {advice}") from error


def _whole_tokenizer(name: str) -> Tokenizer:
    if is_model_folder(name):
        return model_with_gpt(name).gpt.tokenizer.tokenizer
    from transformers import AutoTokenizer, PretrainedConfig  # takes seconds

    with _fetching(name, "configuration"):
        # Not AutoConfig, which would offer to run the code of a kind that it does not know.
        kind = PretrainedConfig.get_config_dict(name)[0]["model_type"]
    if kind != "gpt2":
        raise CxrcapError(f"{name} is a {kind} model. Choose a GPT-2, such as {PRETRAINED_GPT}.")
    with _fetching(name, "tokenizer"):
        whole = AutoTokenizer.from_pretrained(name, trust_remote_code=False).backend_tokenizer
    # A folder without a tokenizer's files gives an empty one.
    if not isinstance(whole.model, models.BPE) or not whole.get_vocab().keys() >= _BYTES:
        raise CxrcapError(
            f"{name} has no byte-pair tokenizer like GPT-2's. Save one into its folder, "
            f"or choose another GPT-2, such as {PRETRAINED_GPT}."
        )
    return whole


def _whole_network(name: str) -> Network:
    if is_model_folder(name):
        return model_with_gpt(name).gpt.network()
    from transformers import GPT2LMHeadModel

    with _fetching(name, "network"):
        return GPT2LMHeadModel.from_pretrained(name, dtype=torch.float32)


def check_gpt(name: str) -> None:
    """Downloads it, and says what is wrong with it before hours of training, not after."""
    tokens, embeddings = (
        _whole_tokenizer(name).get_vocab_size(False),
        _whole_network(name).config.vocab_size,
    )
    if tokens > embeddings:
        raise CxrcapError(
            f"The tokenizer of {name} has {tokens} tokens, but its network has {embeddings}. "
            "Give a GPT-2 with its own tokenizer."
        )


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
    kept, wanted = set(_BYTES), set().union(*spelled)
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
    torch.manual_seed(0)
    whole, source = _whole_tokenizer(name), _whole_network(name)

    def pieces(token: str, spelling: str) -> list[int]:
        is_marker = token in tokenizer.markers
        if is_marker:  # the line break sets it apart from the word itself
            spelling = f" {token.strip('<>').replace('_', ' ')}\n"
        is_same = is_model_folder(name) if is_marker else tokenizer.spells_any_text
        own = whole.token_to_id(token) if is_same else None
        return list(whole.encode(spelling).ids) if own is None else [own]

    rows = map(pieces, tokenizer.tokens, tokenizer.spellings)
    weights = source.transformer.state_dict()
    weights["wte.weight"] = torch.stack([weights["wte.weight"][row].mean(dim=0) for row in rows])
    config = replace(GptConfig.of(source), vocab_size=len(tokenizer), n_positions=CONTEXT_LENGTH)
    # A model with a shorter context starts its positions again, and fine-tuning tells them apart.
    positions = torch.arange(CONTEXT_LENGTH) % source.config.n_positions
    weights["wpe.weight"] = weights["wpe.weight"][positions]
    return build_network(config, {name: tensor.clone() for name, tensor in weights.items()})
