"""Reads a model folder of an earlier format as the current one. The files stay as they are."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..language.findings import ACUTE_FINDINGS, SCORED
from ..language.labeller import Mention
from ..language.prompts import draft_prompt
from ..language.vocabulary import CONTINUE, POSSIBLE, REPORT, WITHHELD, head_of, words_of
from .tokenizer import GptTokenizer

# As shares of a format 2 threshold: where suggestions start, and where ruling out ends. Those
# thresholds had a floor, which lay far above the probability of most cases of a rare finding.
_LEVEL_SHARES = {"pneumothorax": (0.25, 0.05), "nodule_or_mass": (0.5, 0.15)}
_USUAL_LEVEL_SHARES = (1.0, 0.25)

# Stated findings, what is ruled out, and SAT's sentences -> what GPT continues.
DraftPrompt = Callable[[Sequence[Mention], Collection[str], Sequence[str]], list[str]]

_WIDTH = 768
_CUT_GPT = {"layers": 1, "neurons": 512}  # that of every earlier captioner
_GPT_CAPTIONERS = ("CrossAttention", "Joint", "Stacked")
_CROSS_ATTENTION = {
    "query.0": "ln_cross_attn",
    "query.1": "crossattention.query",
    "output": "crossattention.output",
}


def current_settings(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format"] < 2:
        stored = _settings_from_format_1(stored)
    if stored["format"] < 3:
        stored = _settings_from_format_2(stored)
    return _with_gpt_2_settings(stored) if has_own_gpt_class(stored) else stored


def has_own_gpt_class(stored: dict[str, Any]) -> bool:
    """Whether these settings are from before GPT was transformers' class, with a tokenizer."""
    return "n_layer" not in stored.get("gpt", {})


def current_weights(
    stored: dict[str, Tensor], stored_format: int, network: nn.Module
) -> dict[str, Tensor]:
    if stored_format < 4:
        stored = _weights_from_format_3(stored)
    if "gpt.wte.weight" in stored:
        stored = _captioner_with_gpt_2(stored)
    return _weights_from_format_1(stored, network) if stored_format < 2 else stored


def gpt_2_weights(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    """GPT-2's class has no way to leave out attention heads, so those that were cut are zeros."""
    weights = {name.removeprefix("transformer."): tensor for name, tensor in stored.items()}
    for name, tensor in weights.items():
        if ".attn.c_attn." in name:  # queries, keys and values, side by side
            parts = tensor.unflatten(-1, (3, -1))
            weights[name] = nn.functional.pad(parts, (0, _WIDTH - parts.shape[-1])).flatten(-2)
        elif name.endswith(".attn.c_proj.weight"):
            weights[name] = nn.functional.pad(tensor, (0, 0, 0, _WIDTH - len(tensor)))
    return weights


def prompts_for(tokenizer: GptTokenizer) -> tuple[DraftPrompt, Callable[[Mention], list[str]]]:
    """How this GPT learned to be given a draft, and told the Impression's next finding.

    Its tokens show that, even after it has been saved in the current format. A GPT of format 1
    learned no cues for the Impression.
    """

    def with_calls(
        stated: Sequence[Mention], ruled_out: Collection[str], summary: Sequence[str]
    ) -> list[str]:
        withheld = sorted(SCORED.keys() - {*ruled_out, *(one.finding for one in stated)})
        unsure = [WITHHELD, *(f"<{name}>" for name in withheld)] if withheld else []
        return [*head_of(stated), *unsure, REPORT, *words_of(summary), CONTINUE]

    def cue(mention: Mention) -> list[str]:
        return head_of([mention]) if POSSIBLE in tokenizer.markers else []

    if tokenizer.spells_any_text:
        return lambda _stated, _ruled_out, summary: draft_prompt(summary), cue
    return with_calls, cue


def _with_gpt_2_settings(stored: dict[str, Any]) -> dict[str, Any]:
    def config(words: Sequence[str], old: dict[str, int]) -> dict[str, int]:
        return {"vocab_size": len(words), "n_layer": old["layers"], "n_inner": old["neurons"]}

    if (captioner := stored.get("captioner")) and captioner["architecture"] in _GPT_CAPTIONERS:
        captioner = captioner | {"gpt": config(captioner["tokens"], _CUT_GPT)}
    return stored | {"gpt": config(stored["tokens"], stored["gpt"]), "captioner": captioner}


def _captioner_with_gpt_2(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    gpt = {name[4:]: tensor for name, tensor in stored.items() if name.startswith("gpt.")}
    weights = {f"gpt.transformer.{name}": tensor for name, tensor in gpt_2_weights(gpt).items()}
    for name, tensor in stored.items():
        layer, _, part = name.rpartition(".")
        if layer in _CROSS_ATTENTION:
            weights[f"gpt.transformer.h.0.{_CROSS_ATTENTION[layer]}.{part}"] = tensor
        elif not name.startswith("gpt."):
            weights[name] = tensor
    return weights | {"gpt.lm_head.weight": gpt["wte.weight"]}


def _settings_from_format_2(stored: dict[str, Any]) -> dict[str, Any]:
    """Its one threshold a finding was where F1 is best, which is about where a look is worth it."""
    present, suggested, ruled_out = {}, {}, {}
    for name, threshold in stored["present_from"].items():
        shares = _LEVEL_SHARES.get(name, _USUAL_LEVEL_SHARES)
        present[name] = max(threshold, 0.4 if name in ACUTE_FINDINGS else 0.5)
        suggested[name], ruled_out[name] = (threshold * share for share in shares)
    levels = {"present_from": present, "suggested_from": suggested, "ruled_out_below": ruled_out}
    return {key: value for key, value in stored.items() if key != "reliable"} | levels


def _settings_from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one architecture. Its sides came from heads that the engine no longer asks."""
    detail_from = {kind: level for kind, level in stored["detail_from"].items() if kind != "side"}
    words = {"vocabulary_size": len(stored["tokens"])}
    sizes = {
        "embedding_size": 128,
        "annotation_size": 128,
        "attention_size": 64,
        "hidden_size": 256,
    }
    return stored | {
        "detail_from": detail_from,
        "encoder": "densenet121",
        "sat": words | sizes | {"channels": 1024, "places": 49},
        "gpt": words | {"layers": 2, "heads": 12, "neurons": 3072},
    }


def _weights_from_format_3(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    """The gate never gives its new notice, and the ensemble ignores the heart's ratio."""
    if "blend" in stored:
        return stored | {"ctr_blend": torch.tensor([1.0, 0.0, 0.0])}
    if "linear.weight" not in stored:
        return stored
    stored = stored | {
        "child.weight": torch.zeros_like(stored["linear.weight"][:1]),
        "child.bias": torch.zeros(1),
    }
    if "notices.bias" not in stored:
        return stored
    weight, bias = stored["notices.weight"], stored["notices.bias"]
    return stored | {
        "notices.weight": torch.cat([weight, torch.zeros_like(weight[:1])]),
        "notices.bias": torch.cat([bias, -torch.ones(1)]),
    }


def _weights_from_format_1(stored: dict[str, Tensor], network: nn.Module) -> dict[str, Tensor]:
    """At zero, the layers that came with format 2 have no effect."""
    added = {
        name: torch.zeros(tensor.shape)
        for name, tensor in network.state_dict().items()
        if name.startswith(("guide.", "notices.", "sides.", "points"))
    }
    if "notices.bias" in added:  # a score of zero can round to just above it, which is a warning
        added["notices.bias"] -= 1
    if "blend" in stored:
        stored = stored | {"blend": nn.functional.pad(stored["blend"], (0, 1))}
    return added | stored
