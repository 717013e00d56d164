"""What may be offered to a reader who is typing."""

import re
from dataclasses import dataclass

from .checks import DraftCalls
from .claims import COMPARISON, claims_in
from .findings import ACUTE_FINDINGS
from .labeller import Mention

# Only the reader has the ruler and the earlier film.
_UNKNOWABLE = re.compile(
    COMPARISON.pattern + r"|\b(?:[cm]m|(?:cent|mill)imet\w+|measur\w+|diameter|ratio|percent"
    r"|(?:in|de)creas\w+|similar\w*|changed|smaller|larger|worse|better|develop\w+|progress\w+"
    r"|enlarging|remov\w+|cleared|clearing|continue\w*|stab\w+|earlier|last|recent\w*|now|still"
    r"|longer|constant|re-?demonstrat\w+|old(?:er)? (?:films?|exam\w*|stud\w+))\b"
)
_NO_CHANGE = re.compile(r"\b(?:no|without|not|little) (?:\w+ ){0,2}change\b")
_NOTHING_ACUTE = re.compile(
    r"\b(?:no|without|negative)\b.*\b(?:acute|active)\b"
    r"(?!.*\b(?:bon[ey]|osseous|skeletal|fractur|infiltrat|air ?space|consolid|pneumon))"
    r"(?: [\w,]+)* (?:cardio|card|pulmonary|intrathoracic|disease|process|finding|abnormalit)"
)
_BONES = re.compile(r"\b(?:bon(?:es?|y)|osseous|skeletal|spine)\b")
# Ways to call a part normal that deny a finding without naming it or the part's usual name.
_NORMAL = r"\b(?:normal|unremarkable|clear|sharp|not enlarged)"
_IMPLIED = {
    "cardiomegaly": re.compile(rf"(?=.*{_NORMAL}).*\b(?:heart|cardi(?!opulm))"),
    "edema": re.compile(rf"(?=.*{_NORMAL}).*\b(?:vascula|vessels|pulmonary xxxx)"),
}


def _denied(sentence: str) -> set[str]:
    claims = claims_in(sentence)
    denied = set(claims.denied)
    if _NOTHING_ACUTE.search(sentence) and not _BONES.search(sentence):
        denied.update(ACUTE_FINDINGS)
    denied.update(name for name, pattern in _IMPLIED.items() if pattern.match(sentence))
    return denied - claims.findings


@dataclass(frozen=True)
class OfferRule:
    stated: tuple[Mention, ...] | None  # by the draft and the reader's calls; None with no draft
    written: frozenset[str]  # what the reader's text states
    open: frozenset[str]  # the rest that is not ruled out
    rejected: frozenset[str]

    @classmethod
    def of(cls, text: str, calls: DraftCalls | None) -> "OfferRule":
        written = frozenset(claims_in(text).findings)
        if calls is None:
            return cls(None, written, frozenset(), frozenset())
        called = {mention.finding: mention for mention in (*calls.present, *calls.changes)}
        rejected = frozenset(name for name, mention in called.items() if mention.call == "absent")
        stated = tuple(mention for name, mention in called.items() if name not in rejected)
        unsettled = frozenset([*called, *calls.suggested, *calls.unchecked]) - rejected
        return cls(stated, written, unsettled - written, rejected - written)

    def may_volunteer(self, sentence: str) -> bool:
        """A sentence that the reader has not begun may state only what is already stated."""
        known = self.written.union(mention.finding for mention in self.stated or ())
        return claims_in(sentence).findings <= known

    def allows(self, typed: str, offer: str) -> bool:
        """`typed` is the sentence so far, in lower case, up to the word that `offer` begins."""
        sentence = typed + offer
        if _UNKNOWABLE.search(offer) or _NO_CHANGE.search(sentence, len(typed) - 40):
            return False
        if claims_in(sentence).findings & self.rejected - claims_in(typed).findings:
            return False
        # "Otherwise clear" spares what the report has stated, and nothing else.
        before, after = (_denied(text.replace("otherwise", "")) for text in (typed, sentence))
        return not (
            (after - before) & self.open or (_denied(sentence) - _denied(typed)) & self.written
        )
