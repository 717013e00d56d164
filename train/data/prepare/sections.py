"""Findings and Impression from a whole report, whatever other headings it has.

As in MIMIC-CXR's own parser (txt/section_parser.py), any heading in capitals ends a section.
"""

import re
from difflib import get_close_matches

from cxrcap.language.findings import names_a_finding
from cxrcap.language.text import expand_abbreviations, split_sections

_HEADING = re.compile(
    r"(?:^|(?<=[.\n]))[ \t]*([A-Z][A-Z ()/,&-]+"
    r"|(?i:findings? ?(?:and|&|/) ?impressions?|recommendations?|notifications?|addendum)):(?!\d)"
)
_NOT_READ = re.compile(r"history|indication|reason|comparison|addendum|exam|technique|provisional")
# A heading such as "PA AND LATERAL CHEST" stands for Findings.
_VIEWS = re.compile(r"\b(?:chest|portable|views?|frontal|lateral|lat|radiographs?)\b")
# MIMIC's parser drops what follows these, though it is part of the section above.
_PART = re.compile(
    r"\b(?:lungs?|pleura\w*|heart|cardi\w+|mediastin\w+|hil(?:a|um)|vascula\w+|bones?|osseous|ribs"
    r"|soft tissues?|chest wall|diaphragms?|airways?|abdomen|lines?|tubes?|support|other)\b"
)
_BLANK_LINE = re.compile(r"\n\s*\n")
_UNREAD = "\nTechnique:"


def _known_heading(heading: re.Match[str]) -> str:
    name = heading[1].lower().strip()
    if _NOT_READ.search(name):
        return _UNREAD
    for section in ("impression", "conclusion", "findings"):
        if section in name or get_close_matches(name, [section], cutoff=0.8):
            return f"\n{section}:"
    if _PART.search(name) or names_a_finding(expand_abbreviations(heading[1]).lower()):
        return heading[0]
    return "\nFindings:" if _VIEWS.search(name) else _UNREAD


def findings_and_impression(report: str, titled: bool = False) -> tuple[str, str]:
    """What precedes the first heading is Findings, unless the report is `titled`."""
    marked = _UNREAD * titled + _HEADING.sub(_known_heading, report)
    sections = split_sections(marked)
    if "findings" in sections or "impression" in sections:
        return sections.get("findings", ""), sections.get("impression", "")
    # With neither heading, the paragraphs after the last section's first are the reading.
    _, *paragraphs = _BLANK_LINE.split(marked.rpartition(_UNREAD)[2].strip())
    return " ".join(" ".join(paragraphs).split()), ""
