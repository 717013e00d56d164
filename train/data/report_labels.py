"""Labels from free-text reports."""

import re
from collections.abc import Sequence

from cxrcap.language.claims import denied_findings
from cxrcap.language.findings import ABNORMAL, SCORED
from cxrcap.language.labeller import affirmed_findings, label_report

_CALLS_IT_NORMAL = re.compile(
    r"^\W*(normal|nad|negative)\W*$|\bnormal (chest|study|exam|film|radiograph|x-?ray|appearance)"
    r"|\b(is|are|within) normal|\bunremarkable|\bno (acute|active|significant|abnormal|evidence)"
    r"|\bnegative (chest|for)",
    re.IGNORECASE | re.MULTILINE,
)


def labels_of_reports(reports: Sequence[str]) -> list[dict[str, bool]]:
    """A report is a whole reading, so what it does not state is absent.

    That holds only for a report that the labeller understands, and for a finding that some report
    states or denies. The rest is unknown, and is left out.
    """
    stated, named = list[set[str] | None](), set[str]()
    for text in reports:
        named |= (spoken_of := {*label_report(text), *denied_findings(text)})
        stated.append(
            affirmed_findings(text) if spoken_of or _CALLS_IT_NORMAL.search(text) else None
        )
    names = [name for name in SCORED if name in named]
    return [
        {} if found is None else {ABNORMAL: bool(found)} | {name: name in found for name in names}
        for found in stated
    ]
