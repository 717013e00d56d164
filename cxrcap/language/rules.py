"""What a draft's sentences may say. Training text and beam search obey the same rules."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from .claims import COMPARISON, WHOLE_CHEST, claims_of
from .findings import ACUTE_FINDINGS, LUNG_FINDINGS, SCORED
from .kinds import kind_in
from .labeller import Mention, details_in
from .text import to_words
from .wording import described, label_for, noun_phrase, there_is, with_details

# Things that one film cannot show, or that no classifier stands behind.
_UNKNOWABLE = re.compile(
    COMPARISON.pattern + r"|\d|xxxx|\b(?:[cm]m|measur\w+|history|known|patient\w*|age|post\w*"
    r"|status|lateral|frontal|anteroposterior|views?|exam\w*|study|radiographs?|films?|images?"
    r"|tomography|recommend\w*|follow\w*|correlat\w+|clinical\w*|tip|otherwise|also|other|this"
    r"|these|specifically|reasonably|additional\w*|now|increas\w+|soft|trachea|abdom\w+"
    r"|quadrant|breast|\w*adenopathy|tubercul\w+|metasta\w+|widening|pericardial|cholecystectomy"
    r"|upper limits?)\b"
)
# What no classifier sees well enough for a draft to call it normal.
_NOT_ASSESSED = re.compile(
    r"mediastin|\b(?:hil(?:a|ar|um)|aort\w+|bon(?:es?|y)|osseous|skelet\w+|ribs?|spine|thorax"
    r"|structures?|contours?|(?:hemi)?diaphragms?|air|airways?|wall)\b"
)
_PLEURA = frozenset(["effusion", "pneumothorax"])
_NEVER_DENIED = frozenset(["spine", "aorta", "device"])
# The denials that every report is expected to make. The first that holds stands for later ones.
DENIALS = (
    ("the heart size is normal", ("cardiomegaly",)),
    ("the lungs are clear", LUNG_FINDINGS),
    ("there is no focal consolidation", ("opacity",)),
    ("there is no pleural effusion or pneumothorax", ("effusion", "pneumothorax")),
    ("there is no pleural effusion", ("effusion",)),
    ("there is no pneumothorax", ("pneumothorax",)),
)
NO_DEFINITE_FINDING = "no definite finding"
NO_DEFINITE_ACUTE_FINDING = "no definite acute finding"
_FUNCTION_WORDS = frozenset(
    ["a", "an", "and", "are", "in", "is", "no", "of", "or", "the", "there", ",", "."]
)
_DANGLING = re.compile(r"(?:\b(?:an?|and|are|in|is|no|of|or|the|with|without|within)|[,;:])$")
_UNGRAMMATICAL = re.compile(
    r"there is no [a-z ,]*(?:ings|ties|sions|tures|areas|aces|ates)\b"
    r"|.*(?:\band [a-z ]+|contours|structures|lungs) is\b"
    r"|(?!.*\band\b).*(?:vasculature|vascularity|size|silhouette|mediastinum) are\b"
    r"|.*\b(?:left|right) (?:atelectasis|scarring|opacity|airspace)|(?:possible )?opacit\w+$"
    r"|(?:and|or|of|with)\b|[^,]*, (?:or|and)\b[^,]*$"
)


@dataclass(frozen=True)
class Rule:
    may_begin: Callable[[str], bool]  # false as soon as no ending could make the sentence right
    is_met_by: Callable[[str], bool]

    def allows(self, sentence: str) -> bool:
        whole = not _DANGLING.search(sentence) and not _UNGRAMMATICAL.match(sentence)
        return whole and self.may_begin(sentence) and self.is_met_by(sentence)


def _content_words(sentence: str) -> list[str]:
    return [word for word in to_words(sentence) if word not in _FUNCTION_WORDS]


def _is_writable(sentence: str) -> bool:
    words = [word for word in _content_words(sentence) if word not in ("pleural", "focal")]
    return len(words) == len(set(words)) and not _UNKNOWABLE.search(sentence)


def finding_rule(mention: Mention) -> Rule:
    """States this finding with exactly these details, and nothing else."""

    def may_begin(sentence: str) -> bool:
        claims = claims_of(sentence)
        return (
            _is_writable(sentence)
            and not claims.denied
            and all(stated.finding == mention.finding for stated in claims.affirmed)
            and all(
                detail in mention.details
                or f"{detail}_lobe" == mention.zone  # "upper" is a zone until "lobe" follows
                or (kind == "side" and mention.side == "bilateral")
                for kind, detail in details_in(sentence).items()
            )
        )

    return Rule(may_begin, lambda sentence: claims_of(sentence).affirmed == (mention,))


def kind_rule(mention: Mention, kind: str | None) -> Rule:
    """And names just this kind of it."""
    rule = finding_rule(mention)
    return Rule(
        rule.may_begin,
        lambda sentence: rule.is_met_by(sentence) and kind_in(sentence, mention.finding) == kind,
    )


def impression_rule(mention: Mention, summary: str) -> Rule:
    """Restates the finding's sentence in Findings and adds nothing to it."""
    finding = finding_rule(mention)
    known = set(_content_words(f"{summary} {short_form(mention, summary)}"))
    return Rule(
        lambda sentence: known >= set(_content_words(sentence)) and finding.may_begin(sentence),
        finding.is_met_by,
    )


def routine_rule(ruled_out: Collection[str], earlier: Collection[str]) -> Rule:
    """Denies only what is ruled out, on topics that no `earlier` sentence took."""
    covered = {WHOLE_CHEST}.union(*(claims_of(sentence).topics for sentence in earlier))
    deniable = (SCORED.keys() & ruled_out) - _NEVER_DENIED

    def may_begin(sentence: str) -> bool:
        claims = claims_of(sentence)
        return (
            _is_writable(sentence)
            and not _NOT_ASSESSED.search(sentence)
            # What is ruled out, is so on both sides and at any size.
            and not re.search(r"\b(?:left|right|large|significant|size?able)\b", sentence)
            and not claims.affirmed
            and claims.denied <= deniable
            # "Normal" reads as the whole chest until its noun follows.
            and not (claims.topics - {WHOLE_CHEST}) & covered
        ) or sentence in ("normal", "unremarkable", "negative")

    def is_met_by(sentence: str) -> bool:
        claims = claims_of(sentence)
        # Where both can be denied, one sentence denies both.
        splits_pleura = len(claims.denied & _PLEURA) == 1 and deniable - covered >= _PLEURA
        return bool(claims.topics - covered) and not splits_pleura

    return Rule(may_begin, is_met_by)


def fixed_denials(ruled_out: Collection[str], earlier: Collection[str]) -> list[str]:
    """The expected denials that hold, and that no `earlier` sentence has made."""
    left = set(ruled_out).difference(*(claims_of(sentence).denied for sentence in earlier))
    denials = []
    for sentence, findings in DENIALS:
        if left.issuperset(findings):
            denials.append(sentence)
            left.difference_update(findings)
    return denials


def denial_rule(fixed: str, ruled_out: Collection[str], earlier: Collection[str]) -> Rule:
    """A routine sentence that denies all that the `fixed` one does."""
    routine, wanted = routine_rule(ruled_out, earlier), claims_of(fixed).denied
    return Rule(
        routine.may_begin,
        lambda sentence: routine.is_met_by(sentence) and claims_of(sentence).denied >= wanted,
    )


def no_finding_impression(ruled_out: Collection[str]) -> tuple[Rule, str]:
    """The rule for the Impression of a draft with nothing acute, and a sentence to meet it."""
    if not set(ACUTE_FINDINGS) <= set(ruled_out):
        text = NO_DEFINITE_ACUTE_FINDING
        return Rule(text.startswith, text.__eq__), text
    rule = Rule(
        lambda sentence: _is_writable(sentence) and not claims_of(sentence).affirmed,
        # Not "normal chest", which would speak for the bones too.
        lambda sentence: WHOLE_CHEST in claims_of(sentence).topics and "pulmonary" in sentence,
    )
    return rule, "no acute cardiopulmonary finding"


def fixed_sentence(mention: Mention, kind: str | None = None) -> str:
    """The label as a sentence."""
    return there_is(with_details(label_for(mention, kind), mention), mention.call == "uncertain")


def _label_phrase(mention: Mention, summary: str) -> str:
    return with_details(label_for(mention, kind_in(summary, mention.finding)), mention)


def short_form(mention: Mention, summary: str) -> str:
    """The finding's sentence as an Impression would put it."""
    own = noun_phrase(summary)
    if own in ("opacity", "opacities"):
        own = f"airspace {own}"
    if not own and mention.finding in ("hyperinflation", "aorta"):
        own = described(summary)
    # A place is shorter before its finding.
    phrase = own if own and not (mention.side or mention.zone) else _label_phrase(mention, summary)
    phrase = phrase.removeprefix("possible ")
    return f"possible {phrase}" if mention.call == "uncertain" else phrase
