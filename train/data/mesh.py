"""Open-I's MeSH codes, such as `Pleural Effusion/right/small`, as concepts."""

import re
from collections import Counter
from collections.abc import Iterable

from cxrcap.language.concepts import ConceptKey, Detail, finding_of
from cxrcap.language.findings import ABNORMAL, DETAILS, SCORED

MIN_EXAMPLES = 20

_CODES = {
    "cardiomegaly": r"^cardiomegaly|^cardiac shadow.*/(enlarged|borderline)"
    r"|^heart/(.*/)?(enlarged|large)",
    "opacity": r"^(opacity|airspace disease|infiltrate|consolidation|pneumonia)\b",
    "atelectasis": r"^pulmonary atelectasis",
    "effusion": r"^pleural effusion",
    "edema": r"^pulmonary (edema|congestion)",
    "nodule_or_mass": r"^(nodule|mass)\b",
    "hyperinflation": r"emphysema|chronic obstructive|hyperdistention|hyperlucent",
    "low_volumes": r"^lung/hypoinflation",
    "pneumothorax": r"^(hydro)?pneumothorax",
    "device": r"^(catheters|tube\b|implanted medical device|medical device|stents"
    r"|surgical instruments)",
    "granuloma": r"granuloma|^calcinosis.*/(lung|lymph nodes|mediastinum)",
    "scarring": r"^(cicatrix|pulmonary fibrosis)",
    "aorta": r"^(aorta|atherosclerosis)\b",
    "spine": r"degenerative|^(spondylosis|osteophyte|scoliosis)",
}

# The thirds of a lung in which a coded place can lie on a frontal film.
_THIRDS = {
    "upper": {"apex", "upper_lobe"},
    "middle": {"hilum", "middle_lobe"},
    "lower": {"base", "lower_lobe", "middle_lobe"},
}


def _name(term: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", term))


def concepts_of(mesh: str) -> set[ConceptKey]:
    """Findings (`effusion`) and their places, severities and kinds (`effusion/right`)."""
    concepts: set[ConceptKey] = set()
    for code in mesh.lower().split(";"):
        heading, *qualifiers = (_name(term) for term in code.split("/"))
        if heading in ("", "normal"):
            continue
        scored = [name for name, pattern in _CODES.items() if re.search(pattern, code.strip())]
        for finding in scored or {heading} - {"lung"}:
            details = {heading, *qualifiers} - {finding, "lung", ""}
            concepts |= {finding, *(Detail(finding, detail) for detail in details)}
    return concepts | {ABNORMAL} if concepts & set(SCORED) else concepts


def coded_details(concepts: set[ConceptKey], finding: str, kind: str) -> set[str]:
    """A finding's coded details of one kind. Left and right together are bilateral."""
    details = {detail for detail in DETAILS[kind] if Detail(finding, detail) in concepts}
    details |= {third for third, places in _THIRDS.items() if details & places}
    return {"bilateral"} if kind == "side" and len(details) > 1 else details


def lung_has_it(side: str, coded: set[str]) -> bool:
    """Alone or with the other, by a finding's coded sides."""
    return bool(coded & {side, "bilateral"})


def choose_concepts(studies: Iterable[set[ConceptKey]]) -> list[ConceptKey]:
    """The scored findings and all concepts with enough examples, the most frequent first."""
    counts = Counter(concept for concepts in studies for concept in concepts)
    chosen: set[ConceptKey] = {ABNORMAL, *SCORED}
    for concept, count in counts.items():
        finding = finding_of(concept)
        if isinstance(concept, Detail) and concept.value in DETAILS["side"]:
            continue  # read off the finding's map instead
        # A detail that every example of its finding has is that finding again.
        if count >= MIN_EXAMPLES and (concept == finding or count < counts[finding]):
            chosen.add(concept)
    return sorted(chosen, key=lambda concept: (-counts[concept], str(concept)))
