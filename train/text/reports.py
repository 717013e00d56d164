"""Reports prepared as in Selivanov et al.: cleaned, labelled, and cut into what a draft may say."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cxrcap.language.claims import claims_of
from cxrcap.language.findings import DETAILS, SCORED, detail_kinds
from cxrcap.language.kinds import USUAL_KINDS, kind_in
from cxrcap.language.labeller import Mention, label_report
from cxrcap.language.rules import finding_rule, no_finding_impression, routine_rule
from cxrcap.language.text import join_words, split_sentences, to_words
from cxrcap.language.wording import described, noun_phrase

# De-identification replaced ordinary words with XXXX; in these places the word is plain.
_REPAIRS = {
    r"\blymph xxxx": "lymph nodes",
    r"\bcostophrenic xxxx(?= (?:are|appear)\b)": "costophrenic angles",
    r"\bcostophrenic xxxx": "costophrenic angle",
    r"\bpulmonary xxxx(?= (?:are|and)\b)": "pulmonary vessels",
    r"\baortic xxxx": "aortic arch",
    r"\bsternotomy xxxx": "sternotomy wires",
    r"\bx-xxxx": "radiograph",
    r"\bno xxxx of\b": "no signs of",
    r"\s*\.(?:\s*\.)+|\s+\.(?!\d)": ".",
}
# A draft has no earlier film, so comparisons go and their findings stay.
_FOR_DRAFTS = {
    r"\b(?:(?:grossly |otherwise )?(?:stable|unchanged)(?: appearing)?(?: and|,)?"
    r"|persistent|again|also|otherwise|specifically,?|redemonstrated|no change in) (?=\w)": "",
    r"\bremains\b": "is",
    r"\bremain\b": "are",
    r"\bair space": "airspace",
}
# What follows these in a finding's sentence is a guess at its cause, or another finding.
_AFTERTHOUGHT = re.compile(
    r"[,;]| (?:with|without|which|and|but|(?:most )?likely|consistent|compatible"
    r"|suggest\w+|represent\w*|may|measuring|as|due|secondary)\b"
)
# How a finding looks, which no classifier calls.
_DESCRIPTORS = re.compile(
    r"\b(?:patchy|streaky|scattered|diffuse|multilevel|subsegmental|platelike|bandlike|focal|dense"
    r"|xxxx|chronic|some|somewhat|overall|associated|underlying|vague|linear|medial|dependent) "
)
_ANY_DETAIL = "|".join(pattern for kind in DETAILS.values() for pattern in kind.values())
_PLACE = re.compile(
    rf" (?:in|at|within|of|over|overlying|involving|on) (?:the )?(?:(?:{_ANY_DETAIL}|and|to"
    r"|lungs?|lobes?|zones?|regions?|chest|hemithorax)\b ?){2,}$"
)
_ADJECTIVE = re.compile(rf"\b(?:{_ANY_DETAIL})(?: (?:to|and|lobes?|lung(?! volume)))?(?: |$)")
# The names that claim no more than the call does: "pneumonia" and "emphysema" are diagnoses.
_NAMES = {
    "pneumothorax": r"pneumothora(?:x|ces)",
    "nodule_or_mass": r"(?:pulmonary )?(?:nodules?|mass)",
    "opacity": r"(?:airspace )?opacit(?:y|ies)|airspace disease",
    "effusion": r"pleural effusions?",
    "edema": r"pulmonary edema",
    "cardiomegaly": r"cardiomegaly|enlarged (?:heart|heart size|cardiac silhouette)",
    "atelectasis": r"atelectasis",
    "low_volumes": r"(?:low|diminished|decreased) lung volumes|hypoinflated lungs",
    "hyperinflation": r"hyper(?:expand|inflat)ed lungs|hyper(?:expansion|inflation) of the lungs",
    "scarring": r"scarring",
    "granuloma": r"calcified granulomas?",
    "device": r"surgical clips",
    "aorta": r"(?:(?:tortuous|atherosclerotic)|(?:tortuosity|atherosclerotic \w+s) of the)"
    r" (?:thoracic )?aorta",
    "spine": r"degenerative changes (?:of|in) the (?:thoracic )?spine|(?:thoracic )?scoliosis",
}


@dataclass(frozen=True)
class Statement:
    """A radiologist's sentence on one finding."""

    mention: Mention
    kind: str | None
    text: str  # without what no classifier calls
    bare: str  # and without its degree, side and zone


@dataclass(frozen=True)
class PreparedReport:
    findings: str  # as written, with plain gaps filled
    impression: str
    stated: list[Mention]
    statements: list[Statement]
    routine: list[str]  # the sentences of Findings that a draft could write
    no_acute: list[str]  # and those of the Impression that deny anything acute


def _rewritten(text: str, replacements: dict[str, str]) -> str:
    for pattern, replacement in replacements.items():
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    return text


def _sentences(text: str) -> list[str]:
    cleaned = (_rewritten(sentence, _FOR_DRAFTS) for sentence in split_sentences(text))
    return [join_words(to_words(sentence)[:-1]) for sentence in cleaned]


def _as_sentence(bare: str) -> str:
    """`hyperexpanded lungs` -> `the lungs are hyperexpanded`."""
    match = re.fullmatch(
        r"(\w+ed|tortuous|atherosclerotic) (lungs|heart|\w* ?aorta|\w+ \w+e)", bare
    )
    return f"the {match[2]} {'are' if match[2] == 'lungs' else 'is'} {match[1]}" if match else bare


def _statements(sentences: Sequence[str]) -> Iterator[Statement]:
    for sentence in sentences:
        ends = [match.start() for match in _AFTERTHOUGHT.finditer(sentence)]
        parts = (sentence[:end] for end in [*ends, len(sentence)])
        text = _DESCRIPTORS.sub("", next((p for p in parts if claims_of(p).affirmed), ""))
        bare = _ADJECTIVE.sub("", _PLACE.sub("", text)).strip()
        name = noun_phrase(bare) or described(bare) or ""
        for mention in claims_of(text).affirmed:
            is_plain = re.fullmatch(_NAMES.get(mention.finding, "(?!)"), name)
            if is_plain and mention.call == "present" and finding_rule(mention).allows(text):
                kind = kind_in(text, mention.finding) or USUAL_KINDS.get(mention.finding)
                yield Statement(mention, kind, text, _as_sentence(noun_phrase(bare) or bare))


def prepare_report(findings: str, impression: str) -> PreparedReport:
    findings, impression = (_rewritten(text, _REPAIRS).strip() for text in (findings, impression))
    findings, impression = (re.sub(r"(?<=\w)$", ".", text) for text in (findings, impression))
    body, conclusion = _sentences(findings), _sentences(impression)
    labels = label_report(f"{findings}\n\n{impression}")
    stated = [
        Mention(name, m.call, **{kind: getattr(m, kind) for kind in detail_kinds(name)})
        for name in SCORED
        if (m := labels.get(name)) and m.call != "absent"
    ]
    return PreparedReport(
        findings,
        impression,
        stated,
        list(_statements(body + conclusion)),
        [text for text in body if routine_rule(SCORED, []).allows(text) or _denies_one(text)],
        list(filter(no_finding_impression(SCORED)[0].allows, conclusion)),
    )


def _denies_one(sentence: str) -> bool:
    """Of effusion and pneumothorax, which a draft denies together where it can."""
    return any(routine_rule([name], []).allows(sentence) for name in ("effusion", "pneumothorax"))
