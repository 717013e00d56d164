"""From probabilities to calls."""

from collections.abc import Mapping

from .language.findings import ABNORMAL, DETAILS, SCORED, Call, detail_kinds
from .language.labeller import Mention
from .models.checkpoint import ModelSettings

UNCERTAIN_SHARE = 0.8  # of the threshold for present
OTHER_UNCERTAIN_FROM = 0.3


def likeliest_detail(
    probabilities: Mapping[str, float], finding: str, kind: str
) -> tuple[str, float] | None:
    """The likeliest detail of a kind, and its probability given the finding."""
    options = {
        detail: probabilities[f"{finding}/{detail}"]
        for detail in DETAILS[kind]
        if f"{finding}/{detail}" in probabilities
    }
    # With one side known to the model, it would be chosen for want of a rival.
    if not options or (kind == "side" and not {"left", "right"} <= options.keys()):
        return None
    detail = max(options, key=options.__getitem__)
    return detail, options[detail] / max(sum(options.values()), probabilities[finding], 1e-9)


def make_calls(probabilities: Mapping[str, float], settings: ModelSettings) -> dict[str, Mention]:
    """A call for each finding. One outside the scored 14 is at most uncertain."""
    calls = {}
    for name, probability in probabilities.items():
        if name == ABNORMAL or "/" in name:
            continue
        call: Call = "absent"
        details = {}
        if name not in SCORED:
            call = "uncertain" if probability >= OTHER_UNCERTAIN_FROM else "absent"
        elif probability >= settings.present_from[name]:
            call = "present"
            for kind in set(detail_kinds(name)) & settings.detail_from.keys():
                likeliest = likeliest_detail(probabilities, name, kind)
                if likeliest and likeliest[1] >= settings.detail_from[kind]:
                    details[kind] = likeliest[0]
        elif probability >= settings.present_from[name] * UNCERTAIN_SHARE:
            call = "uncertain"
        calls[name] = Mention(name, call, **details)
    return calls


def call_of_detail(concept: str, probability: float, calls: Mapping[str, Mention]) -> Call:
    """`effusion/left` is present only when the draft says so."""
    finding, _, detail = concept.partition("/")
    if detail in calls[finding].details:
        return "present"
    suspected = calls[finding].call != "absent" and probability >= OTHER_UNCERTAIN_FROM
    return "uncertain" if suspected else "absent"
