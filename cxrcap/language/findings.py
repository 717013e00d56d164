"""The findings that reports speak of, and the words that they use for them."""

import re
from dataclasses import dataclass
from typing import Literal

from . import critical_terms

Call = Literal["present", "uncertain", "absent"]

ABNORMAL = "abnormal"  # the concept "has any scored finding"; its complement is "normal"


@dataclass(frozen=True)
class Finding:
    label: str  # how a list of findings names it
    pattern: str  # how reports name it, in lower case with abbreviations expanded
    plural: str = ""  # only for what can be counted


_HEART = r"\b(?:heart|cardiac|cardiomediastinal|cardio mediastinal)"
_NEAR = r"(?: (?!and\b|with\b)[\w-]+){0,6}? "

# These are written in drafts, in this order (the most pressing first), and scored.
SCORED = {
    "pneumothorax": Finding("pneumothorax", critical_terms.PNEUMOTHORAX, "pneumothoraces"),
    "nodule_or_mass": Finding(
        "pulmonary nodule or mass",
        r"(?:(?<=non.calcified )|(?<!\bcalcified ))\bnodules?\b(?: or mass(?:es)?\b)?"
        r"|\bmass(?:es)?\b(?! effect)",
        "pulmonary nodules or masses",
    ),
    "opacity": Finding(
        "airspace opacity",
        r"opacit\w+|opacification|air ?space (?:disease|process)|infiltrat\w+|consolidat\w+"
        r"|\bpneumonia",
    ),
    "effusion": Finding(
        "pleural effusion",
        r"(?<!pericardial )(?<!joint )effusions?|pleural fluid",
        "pleural effusions",
    ),
    "edema": Finding(
        "pulmonary edema",
        r"(?<!tissue )\bo?edema|congestion|engorge\w+\b(?!.* normal)|cephalization"
        r"|vascular (?:redistribution|prominence)",
    ),
    "cardiomegaly": Finding(
        "cardiomegaly",
        rf"cardiomegaly|{_HEART}{_NEAR}(?:enlarge\w+|large\b(?! \w+ effusion)|borderline)"
        rf"|\b(?:enlarge\w+|borderline|large)(?: of)?(?: the)? {_HEART}",
    ),
    "atelectasis": Finding("atelectasis", r"atelecta\w+|(?:lobe|lobar|lung) collapse"),
    "low_volumes": Finding(
        "low lung volumes",
        r"\b(?:low|lower|decreased|diminished|reduced|small)(?: lung| pulmonary)? volumes\b"
        r"|\blow lung\b"
        rf"|volumes{_NEAR}(?:low|decreased|diminished|reduced)\b(?!.normal)"
        r"|hypo-?(?:inflat|ventilat|aerat)\w+"
        r"|under[ -]?(?:inflat|expan)\w+|(?:poor|shallow|limited) inspirat\w+",
    ),
    "hyperinflation": Finding(
        "hyperinflation",
        r"(?:hyper|\bover)-? ?(?:inflat|expan|aerat|lucen|disten)\w+|emphysem\w+"
        r"|chronic obstructive"
        r"|obstructive (?:lung|pulmonary) disease|(?:large|increased) lung volumes",
    ),
    "scarring": Finding(
        "scarring", r"\bscar(?:s|ring)?\b|(?<!cystic )fibros[ie]s|fibrotic|cicatri\w+"
    ),
    "granuloma": Finding(
        "calcified granuloma",
        rf"granulom\w+|(?<!non.)\bcalcified{_NEAR}(?:nodules?|lymph|nodes?|hilar|adenopathy)\b"
        r"|(?:hilar|mediastinal|nodal|node|lung|lobe|parenchymal|paratracheal) calcifications?",
        "calcified granulomas",
    ),
    "device": Finding(
        "medical device",
        r"catheters?|\btubes?\b|pacemaker|\bpacer\b|defibrillator|\bstents?\b|\bclips?\b|\bport\b"
        r"|(?:venous|central|jugular|subclavian) line|\bdevices?\b|stimulator|generator"
        r"|(?<!breast )prosthe\w+|valve replacement|tracheostomy|\bdrains?\b"
        r"|\btip\b(?=.* (?:vena cava|cavo-?atrial|caval atrial|right atrium))",
        "medical devices",
    ),
    "aorta": Finding(
        "tortuosity or atherosclerosis of the aorta",
        r"tortu\w+|atheroscl\w+|\bectasia|\bectatic|unfold\w+"
        rf"|\baorta{_NEAR}dilated|dilated{_NEAR}aorta",
    ),
    "spine": Finding(
        "degenerative change or curvature of the spine",
        r"degenerative|degeneration|spondylosis|osteophyt\w+|scolio\w+|curvature"
        r"|\bspurring|syndesmophyt\w+",
    ),
}

# Other MeSH concepts. Drafts never affirm them, and never deny one that the model suspects.
OTHER = {
    "arthritis": Finding("arthritis", r"arthriti\w+"),
    "bone_diseases_metabolic": Finding("osteopenia", r"osteop[eo][nr]\w+|deminerali\w+"),
    "calcinosis": Finding(
        "vascular or other calcification",
        rf"(?:aortic|vascular) calcifications?|calcified{_NEAR}aort\w+|\baorta{_NEAR}calcified",
    ),
    "costophrenic_angle": Finding("blunted costophrenic angle", r"blunt\w+"),
    "deformity": Finding("bone deformity", r"deformit\w+|wedging"),
    "density": Finding("density", r"densit\w+"),
    "diaphragm": Finding("elevated or flattened diaphragm", r"elevat\w+|flatten\w+"),
    "diaphragmatic_eventration": Finding("diaphragmatic eventration", r"eventration"),
    "fractures_bone": Finding("fracture", r"fractur\w+"),
    "hernia_hiatal": Finding("hiatal hernia", r"hernia\b"),
    "kyphosis": Finding("kyphosis", r"kypho\w+"),
    "markings": Finding("prominent lung markings", r"markings|crowding|interstitial prominence"),
    "technical_quality_of_image_unsatisfactory": Finding(
        "limited technical quality", r"rotat\w+|\blimited\b|underpenetrat\w+"
    ),
    "thickening": Finding("pleural thickening", r"thickening"),
}

# Emergencies that only a reader can report.
EMERGENCIES = {
    "pneumoperitoneum": Finding("free air", critical_terms.FREE_AIR),
    "pneumomediastinum": Finding("pneumomediastinum", critical_terms.PNEUMOMEDIASTINUM),
    "dissection": Finding("aortic dissection or rupture", critical_terms.DISSECTION),
    "malposition": Finding("malpositioned tube or line", critical_terms.MALPOSITION),
}

FINDINGS = SCORED | OTHER | EMERGENCIES
CRITICAL_FINDINGS = ("pneumothorax", *EMERGENCIES)

LUNG_FINDINGS = ("opacity", "atelectasis", "edema", "nodule_or_mass", "scarring", "granuloma")
SIDED_FINDINGS = (*LUNG_FINDINGS, "effusion", "pneumothorax")
ACUTE_FINDINGS = ("opacity", "edema", "nodule_or_mass", "effusion", "pneumothorax")

_LOBE = r"(?=(?:,? (?:and|or|to|left|right|upper|middle|lower))*[ -]lob(?:es?|ar)\b)"

# Details by kind, named as MeSH qualifiers are.
DETAILS = {
    "severity": {
        "borderline": r"borderline",
        "mild": r"mild(?:ly)?|minimal(?:ly)?|slight(?:ly)?|minor|subtle",
        "small": r"small|tiny|trace",
        "moderate": r"moderate(?:ly)?",
        "severe": r"severe(?:ly)?|marked(?:ly)?|extensive|advanced|significant(?:ly)?|very",
        "large": r"large(?! lung| in|\W*$)",
    },
    "side": {
        "bilateral": r"bilateral(?:ly)?|both|bibas[ia]l(?:ar)?|biapical",
        "left": r"left(?:-sided)?|lingular?|retrocardiac|levo\w+",
        "right": r"right(?:-sided)?|dextro\w+",
    },
    "zone": {
        "apex": r"(?:bi)?apical|apex|apices",
        "upper_lobe": rf"upper{_LOBE}",
        "middle_lobe": rf"(?:middle|mid){_LOBE}",
        "lower_lobe": rf"lower{_LOBE}",
        # Thirds of a lung. Lobes overlap on a frontal film, so it shows no more than these.
        "upper": r"upper",
        "middle": r"middle|mid|midlung",
        "lower": r"lower",
        "base": r"bases?|(?:bi)?bas[ia]l(?:ar)?",
        "hilum": r"(?:peri|infra|supra)?hilar|hilum|hila",
    },
}

PATTERNS = {name: re.compile(finding.pattern) for name, finding in FINDINGS.items()}


def names_a_finding(phrase: str) -> bool:
    return any(pattern.search(phrase) for pattern in PATTERNS.values())


def detail_kinds(finding: str) -> tuple[str, ...]:
    """The kinds of detail that make sense for a finding."""
    if finding in LUNG_FINDINGS:
        return ("severity", "side", "zone")
    if finding in ("effusion", "pneumothorax"):
        return ("severity", "side")
    return ("side",) if finding == "device" else ("severity",)


def predicted_kinds(finding: str) -> tuple[str, ...]:
    """Those of `detail_kinds` that the model may call. A reader may set any."""
    # Edema is hardly ever in one place, however lopsided its map.
    return ("severity",) if finding == "edema" else detail_kinds(finding)


def label_of(finding: str) -> str:
    """`effusion` -> `pleural effusion`."""
    return (FINDINGS[finding].label if finding in FINDINGS else finding).replace("_", " ")
