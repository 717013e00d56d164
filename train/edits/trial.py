"""A tuned model against the one in use, on patients that it did not learn from."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from cxrcap import Engine
from cxrcap.language.findings import ACUTE_FINDINGS, SCORED
from cxrcap.language.rules import NO_DEFINITE_FINDING
from cxrcap.language.summary import as_sentence
from cxrcap.models.checkpoint import save_model, shipped_model
from cxrcap.models.promotion import promote
from cxrcap.support.progress import progress

from ..cluster import accelerator
from ..data.cases import is_table_of_studies
from ..data.corpus import coded_studies, spread
from ..data.studies import DataError, Study, never_coded
from ..loop.schedule import Choices
from ..metrics.scores import Estimate, Labels, as_labels, mean_auroc
from ..refit import require_another_folder
from ..scoring.drafting import Results, draft_texts
from ..scoring.keys import keys_to_type, share_saved
from ..scoring.usefulness import among, ratio, usefulness
from .tune import tune, with_gpt_of

MIN_HELD_OUT = 20
_TYPED_REPORTS = 100  # each takes a second or two with each model
_SENTENCE_START = re.compile(r"(?:^|(?<=\. ))[a-z]")
_AUROC_TOLERANCE = 0.005
_FIXED_TOLERANCE = 0.02
_WHOLE_TOLERANCE = 0.1
_TOLERATED_DENIALS = {"acute findings denied": 0.1, "pneumothoraces denied": 0.1}


def keys_gained(studies: Sequence[Study], old: Engine, new: Engine) -> Estimate:
    """How many more keys the new model saves in typing Findings, as a share of the characters."""
    typed = spread(studies, _TYPED_REPORTS)
    # An export is in lower case, which no reader types.
    texts = [_SENTENCE_START.sub(lambda m: m[0].upper(), s.findings or s.impression) for s in typed]
    before, after = (
        [keys_to_type(text, one.complete) for text in progress(texts, "Typing", unit="reports")]
        for one in (old, new)
    )
    return share_saved(before, after, texts)


def trial(
    studies: Sequence[Study],
    old: Engine,
    new: Engine,
    keys: Estimate,
    unknown: Collection[str] = (),
) -> tuple[dict[str, Any], list[str]]:
    """The scores, and each way in which the new model is not better. `unknown` is not scored."""
    films = [study.frontal for study in studies if study.frontal]
    truth = as_labels([study.concepts or set() for study in studies])
    drafts = {"old": draft_texts(old, films), "new": draft_texts(new, films)}
    found = {name: Results.of(some).only(~among(unknown)) for name, some in drafts.items()}
    rows: dict[str, dict[str, Any]] = {name: usefulness(truth, found[name]) for name in drafts}
    for name, row in rows.items():
        row["mean AUROC"] = mean_auroc(truth, found[name].probabilities)
        # That sentence comes of the calls, which are judged apart, and not of a failed decoder.
        written = [d for d in drafts[name] if d and d.findings != as_sentence(NO_DEFINITE_FINDING)]
        fixed = [any(word.source == "fixed" for word in draft.words) for draft in written]
        row["with a fixed sentence"] = sum(fixed) / len(films)
    before, after, acute = found["old"], found["new"], truth & among(ACUTE_FINDINGS)
    gains = {
        "more keys saved": keys,
        "fewer corrections": _fewer(before.stated ^ truth, after.stated ^ truth, truth),
        "fewer denials": _fewer(before.denied & acute, after.denied & acute, acute),
    }
    change = {column: rows["new"][column] - rows["old"][column] for column in rows["old"]}
    demands = {
        "its gain in keys, corrections and denials could be chance": any(
            gain.interval[0] > 0 for gain in gains.values()
        ),
        "it saves fewer keys": keys.interval[1] >= 0,
        "its drafts need more corrections": change["corrections"] <= 0,
        **{
            f"it has more {name}": change[name] <= 0 or rows["new"][name] <= most
            for name, most in _TOLERATED_DENIALS.items()
        },
        # Or a model could win by saying nothing at all.
        "it leaves more normal drafts incomplete": (
            change["normal films with a whole normal draft"] >= -_WHOLE_TOLERANCE
        ),
        "its mean AUROC is lower": (
            change["mean AUROC"] >= -_AUROC_TOLERANCE or set(unknown) >= set(SCORED)
        ),
        "it needs more fixed sentences": change["with a fixed sentence"] <= _FIXED_TOLERANCE,
    }
    table = {column: {name: rows[name][column] for name in rows} for column in change}
    scores = {"held-out studies": len(films), **gains, "model": table}
    return scores, [fault for fault, met in demands.items() if not met]


def _fewer(before: Labels, after: Labels, cases: Labels) -> Estimate:
    """As a share of the cases."""
    return ratio(before.astype(int) - after, cases)


def tune_and_promote(
    data: Path, model: Path | None, out: Path, home: Path, limit: int | None, choices: Choices
) -> dict[str, Any]:
    if not is_table_of_studies(data):
        raise DataError(
            f"{data} is not a table of studies, as `export` and `prepare` write them. "
            "For a table of labels, use `calibrate`."
        )
    training, held_out, _ = coded_studies(data, limit)
    unknown = never_coded([*training, *held_out])
    if len(held_out) < MIN_HELD_OUT:
        raise DataError(f"A fair trial needs {MIN_HELD_OUT} val studies, not {len(held_out)}.")
    folder = model or shipped_model()
    require_another_folder(folder, out)
    old = Engine.load(folder)
    tune(training, folder, old, out, choices)
    if not accelerator().is_main_process:
        return {}
    new = Engine.load(out)
    keys = keys_gained(held_out, old, new)
    scores, faults = trial(held_out, old, new, keys, unknown)
    scores = {"tuned": "the calls, SAT and GPT"} | scores
    if faults and keys.interval[0] > 0:
        # A site's wording is learned from far fewer reports than its films are.
        save_model(with_gpt_of(new.model, old.model), out)
        scores, faults = trial(held_out, old, Engine.load(out), keys, unknown)
        scores = {"tuned": "GPT alone"} | scores
    elif keys.interval[1] < 0:
        # A GPT that has lost ground is no reason to give up better calls.
        save_model(with_gpt_of(old.model, new.model), out)
        new = Engine.load(out)
        scores, faults = trial(held_out, old, new, keys_gained(held_out, old, new), unknown)
        scores = {"tuned": "the calls and SAT"} | scores
    if unknown:
        scores = {"never coded, so not learned or scored": ", ".join(sorted(unknown))} | scores
    if faults:
        return {"promoted": False, "because": "; ".join(faults)} | scores
    return {"promoted": True, "to": str(promote(home, out))} | scores
