"""The texts that GPT reads, in training and in use: markers, and lower-case report text."""

import re
from collections.abc import Iterable, Sequence

from .labeller import Mention
from .rules import DENIALS
from .vocabulary import CONTINUE, END, IMPRESSION, MARKERS, REPORT, UNKNOWN, head_of, words_of

CALLS = "<calls>"  # heads a report whose draft is known, even if that states nothing
NO_ACUTE, NO_DEFINITE_ACUTE = "<no_acute>", "<no_definite_acute>"
# Each tells GPT what the next routine sentence is to deny.
DENIAL_CUES = {
    sentence: f"<no_{'_or_'.join(findings) if len(findings) < 3 else 'lung_finding'}>"
    for sentence, findings in DENIALS
}
GPT_MARKERS = (*MARKERS, END, CALLS, NO_ACUTE, NO_DEFINITE_ACUTE, *DENIAL_CUES.values())

_LIST_MARK = re.compile(r"(?:^|(?<=[.\n]))\s*(?:\d{1,2}[.)]|[-•*])(?=\s)")
_FINDINGS = re.compile(r"(?im)^[ \t]*findings?[ \t]*:")
_IMPRESSION = re.compile(r"(?i)(?:^|(?<=[.\n]))\s*(?:impressions?|conclusions?)[ \t]*:")


def as_read(text: str) -> list[str]:
    """Typed text as GPT reads it: lower case, on one line, without list numbers.

    `xxxx`, which stands for a word that was removed, becomes a marker, so it is never written.
    """
    text = re.sub(r"(?<=[^\W_])[ \t]*\n\s*(?=[^a-z\s])", ". ", _LIST_MARK.sub("\n", text))
    parts = re.split(r"\S*xxxx\w*", " ".join(text.lower().split()))
    pieces = [piece for part in parts for piece in (UNKNOWN, part.strip())][1:]
    # A reader who types a marker has typed text.
    return [p if index % 2 else p.replace("<", "(") for index, p in enumerate(pieces) if p]


def typed_report(text: str) -> list[str]:
    """What a reader has typed so far: Findings, or a report with headings."""
    text = re.sub(r"(?<=[^\W_])(?=[ \t]*\n\s*\Z)", ".", _FINDINGS.split(text)[-1])
    findings, *impression = _IMPRESSION.split(text, maxsplit=1)
    return [*as_read(findings), *(p for part in impression for p in (IMPRESSION, *as_read(part)))]


def report_prompt(stated: Iterable[Mention] | None) -> list[str]:
    """What comes before a reader's Findings: the calls, where there is a draft."""
    return [REPORT] if stated is None else [CALLS, *head_of(stated), REPORT]


def draft_prompt(summary: Sequence[str]) -> list[str]:
    """What GPT continues in a draft: SAT's sentences."""
    return [CONTINUE, *words_of(summary)]
