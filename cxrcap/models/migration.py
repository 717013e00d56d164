"""Reads a model folder of an earlier format as the current one. The files stay as they are."""

from collections.abc import Callable, Collection
from typing import Any

import torch
from torch import Tensor, nn

from ..language.findings import ACUTE_FINDINGS
from ..language.labeller import Mention
from ..language.vocabulary import POSSIBLE, head_of

# As shares of a format 2 threshold: where suggestions start, and where ruling out ends. Those
# thresholds had a floor, which lay far above the probability of most cases of a rare finding.
_LEVEL_SHARES = {"pneumothorax": (0.25, 0.05), "nodule_or_mass": (0.5, 0.15)}
_USUAL_LEVEL_SHARES = (1.0, 0.25)


def current_settings(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format"] < 2:
        stored = _settings_from_format_1(stored)
    return _settings_from_format_2(stored) if stored["format"] < 3 else stored


def current_weights(
    stored: dict[str, Tensor], stored_format: int, network: nn.Module
) -> dict[str, Tensor]:
    if stored_format < 4:
        stored = _weights_from_format_3(stored)
    return _weights_from_format_1(stored, network) if stored_format < 2 else stored


def impression_cue(tokens: Collection[str]) -> Callable[[Mention], list[str]]:
    """The markers that tell a GPT with these tokens which finding the Impression turns to next.

    A GPT of format 1 never learned them. Its tokens show that even after a refit has saved it in
    the current format.
    """
    has_learned_cues = POSSIBLE in tokens
    return lambda mention: head_of([mention]) if has_learned_cues else []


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
    return added | {name.removeprefix("transformer."): tensor for name, tensor in stored.items()}
