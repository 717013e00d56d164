"""Reports prepared as in Selivanov et al.: cleaned, labelled, and headed by their labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from cxrcap.language.claims import claims_of
from cxrcap.language.findings import DETAILS, SCORED, detail_kinds
from cxrcap.language.labeller import Mention, label_report
from cxrcap.language.rules import (
    finding_rule,
    fixed_sentence,
    impression_rule,
    no_finding_impression,
    routine_rule,
    short_form,
)
from cxrcap.language.text import join_words, split_sections, split_sentences, to_words

_ANY_DETAIL = "|".join(pattern for kind in DETAILS.values() for pattern in kind.values())

# De-identification replaced ordinary words with XXXX; in these places the word is plain.
_REPAIRS = {
    r"\blymph xxxx": "lymph nodes",
    r"\bcostophrenic xxxx": "costophrenic angles",
    r"\bpulmonary xxxx": "pulmonary vessels",
    r"\baortic xxxx": "aortic arch",
    r"\bx-xxxx": "radiograph",
    r"\bno xxxx of\b": "no signs of",
    r"\bxxxx (?=focal|acute|scarring|atelecta|opacit|left|right|bilateral|calcified|subsegm)": "",
    # A draft has no earlier film, so comparisons go and their findings stay.
    r"\b(?:(?:grossly |otherwise )?(?:stable|unchanged)(?: appearing)?(?: and|,)?"
    r"|persistent|again|also|otherwise|specifically,?|redemonstrated|no change in) (?=\w)": "",
    r"\bremains\b": "is",
    r"\bremain\b": "are",
    r"\b(?:and soft tissues?|soft tissues? and) ": "",
    r"\bcardio mediastinal": "cardiomediastinal",
    r"\bair space": "airspace",
}
# What follows these in a finding's sentence is a guess at its cause, or another finding.
_AFTERTHOUGHT = re.compile(
    r"[,;]| (?:with|without|which|and|but|(?:most )?(?:likely|xxxx)|consistent|compatible"
    r"|suggest\w+|represent\w*|may|measuring|as|due|secondary)\b"
)
_PLACE = re.compile(
    rf" (?:in|at|within|of|over|overlying|involving|on) (?:the )?(?:(?:{_ANY_DETAIL}|and|to"
    r"|lungs?|lobes?|zones?|regions?|chest|hemithorax)\b ?){2,}$"
)
_ADJECTIVE = re.compile(rf"\b(?:{_ANY_DETAIL})(?: (?:to|and|lobes?|lung(?! volume)))?(?: |$)")


@dataclass(frozen=True)
class PreparedReport:
    head: list[Mention]
    summary: list[str]  # SAT's part: a sentence a finding, or a normal report's first sentence
    rest: list[str]
    impression: list[str]
    withheld: set[str] = field(default_factory=set)  # neither stated nor denied

    @property
    def routine(self) -> list[str]:
        return self.rest if self.head else self.summary + self.rest


def _clean(text: str) -> list[str]:
    sentences = []
    for sentence in split_sentences(text):
        for pattern, replacement in _REPAIRS.items():
            sentence = re.sub(pattern, replacement, sentence)
        sentences.append(join_words(to_words(sentence)[:-1]))
    return sentences


def _keep_details(sentence: str, kinds: Sequence[str]) -> str:
    """The sentence without its other details, since most are not called with confidence."""
    if "zone" not in kinds and "side" not in kinds:
        sentence = _PLACE.sub("", sentence)
    kept = "|".join(pattern for kind in kinds for pattern in DETAILS[kind].values())
    return _ADJECTIVE.sub(
        lambda match: match[0] if kept and re.match(rf"(?:{kept})\b", match[0]) else "", sentence
    ).strip()


def _statements(sentences: Sequence[str], kinds: Sequence[str]) -> dict[str, tuple[Mention, str]]:
    """The first sentence that states each finding by itself."""
    statements: dict[str, tuple[Mention, str]] = {}
    for sentence in sentences:
        ends = [match.start() for match in _AFTERTHOUGHT.finditer(sentence)]
        parts = (sentence[:end] for end in [*ends, len(sentence)])
        part = _keep_details(next((p for p in parts if claims_of(p).affirmed), ""), kinds)
        for mention in claims_of(part).affirmed:
            if mention.call == "present" and " " in part and finding_rule(mention).allows(part):
                statements.setdefault(mention.finding, (mention, part))
    return statements


def prepare_report(
    findings: str, impression: str, kinds: Sequence[str] = tuple(DETAILS)
) -> PreparedReport:
    """A report as the decoders should write it, with only these `kinds` of detail."""
    sections = split_sections(f"{findings}\nImpression: {impression}")
    body, conclusion = (_clean(sections.get(name, "")) for name in ("findings", "impression"))
    labels = label_report(". ".join(body + conclusion))
    affirmed = {name: mention for name, mention in labels.items() if mention.call != "absent"}
    statements, concluded = _statements(body + conclusion, kinds), _statements(conclusion, kinds)

    report = PreparedReport([], [], [], [])
    for name in (name for name in SCORED if name in affirmed):
        kept = [kind for kind in kinds if kind in detail_kinds(name)]
        label = Mention(name, "present", **{kind: getattr(affirmed[name], kind) for kind in kept})
        mention, summary = statements.get(name, (label, fixed_sentence(label)))
        own = concluded.get(name, (mention, ""))[1]
        report.head.append(mention)
        report.summary.append(summary)
        fits = impression_rule(mention, summary).allows(own)
        report.impression.append(own if fits else short_form(mention, summary))

    absent = SCORED.keys() - affirmed.keys()
    for sentence in body:
        if routine_rule(absent, report.rest).allows(sentence):
            report.rest.append(sentence)
    if not report.head and report.rest:
        report.summary.append(report.rest.pop(0))
        rule, _ = no_finding_impression(absent)
        report.impression.extend([text for text in conclusion if rule.allows(text)][:1])
    return report
