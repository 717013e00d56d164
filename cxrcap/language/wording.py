"""The grammar of a finding's sentence: where its degree, side, zone and doubt go."""

import re

from .findings import SCORED
from .kinds import KINDS
from .labeller import Mention

_ZONES = {  # before a noun; and as a place, with its preposition
    "apex": ("apical", "at", "lung apex"),
    "base": ("basilar", "at", "lung base"),
    "hilum": ("perihilar", "in", "perihilar region"),
    "upper_lobe": ("upper lobe", "in", "upper lobe"),
    "middle_lobe": ("middle lobe", "in", "middle lobe"),
    "lower_lobe": ("lower lobe", "in", "lower lobe"),
    "upper": ("upper zone", "in", "upper zone"),
    "middle": ("mid zone", "in", "mid zone"),
    "lower": ("lower zone", "in", "lower zone"),
}
_ADVERBS = {
    "borderline": "borderline",
    "mild": "mildly",
    "moderate": "moderately",
    "severe": "markedly",
}
_UNCOUNTED = ("airspace disease", "atelectasis", "scarring")
_PLURALS = {
    "area": "areas",
    "catheter": "catheters",
    "device": "devices",
    "effusion": "effusions",
    "granuloma": "granulomas",
    "mass": "masses",
    "nodule": "nodules",
    "opacity": "opacities",
    "pneumothorax": "pneumothoraces",
}
_SINGULARS = {plural: singular for singular, plural in _PLURALS.items()}
_PLURAL = re.compile(rf"\b(?:{'|'.join(_SINGULARS)}|changes|volumes|clips|lungs$|\w+ations)\b")
_PLEURAL = ("effusion", "pneumothorax")
_SEEN = r"seen|noted|present|identified|demonstrated|visualized"
_DESCRIPTION = re.compile(
    rf"(?:the )?(?P<subject>(?!there\b)[a-z ]+?) (?P<verb>is|are|appears?|may be) (?!{_SEEN})"
    r"(?P<adjective>(?:\w+ly |borderline )?[a-z]+)"
)


def noun_phrase(sentence: str) -> str | None:
    """`there is a small effusion` -> `small effusion`. None where it has another verb."""
    phrase = re.sub(r"^(?:there (?:is|are|may be) )?(?:an? )?", "", sentence)
    phrase = re.sub(rf" (?:(?:is|are) )?(?:{_SEEN})\b", "", phrase)
    return None if re.search(r"\b(?:is|are|appears?|may)\b", phrase) else phrase


def described(sentence: str) -> str | None:
    """`the aorta is tortuous` -> `tortuous aorta`."""
    match = _DESCRIPTION.fullmatch(sentence)
    return match and f"{match['adjective']} {match['subject']}"


def label_for(mention: Mention, kind: str | None = None) -> str:
    return KINDS[kind].label if kind else SCORED[mention.finding].label


def _place_before(mention: Mention) -> str:
    if not mention.zone:
        is_plain = mention.side == "bilateral" or mention.finding in _PLEURAL
        return (mention.side and (mention.side if is_plain else f"{mention.side}-sided")) or ""
    place = f"{mention.side or ''} {_ZONES[mention.zone][0]}"
    return place.replace("bilateral basilar", "bibasilar").replace("bilateral apical", "biapical")


def _place_after(mention: Mention) -> str:
    _, preposition, place = _ZONES.get(mention.zone or "", ("", "in", "lung"))
    if mention.side == "bilateral":
        return f"{preposition} both {place}s".replace("apexs", "apices")
    return f"{preposition} the {mention.side} {place}"


def with_details(name: str, mention: Mention, place_last: bool = False) -> str:
    """`pleural effusion` -> `small bilateral pleural effusions`."""
    if mention.severity in ("small", "large") and name in _UNCOUNTED:
        name = f"area of {name}"
    if mention.severity in _ADVERBS and name.endswith("lung volumes"):  # "mildly low"
        return f"{_ADVERBS[mention.severity]} {name}"
    numbers = _PLURALS if mention.side == "bilateral" else _SINGULARS
    name = " ".join(numbers.get(word, word) for word in name.split())
    if place_last and mention.side and mention.finding not in (*_PLEURAL, "device", "edema"):
        parts = [mention.severity, name, _place_after(mention)]
    else:
        parts = [mention.severity, _place_before(mention), name]
    return " ".join(" ".join(filter(None, parts)).split())


def _subject(phrase: str) -> str:
    return re.split(" (?:of|in|at) ", phrase)[0]


def with_article(phrase: str) -> str:
    return f"a {phrase}" if _subject(phrase).split()[-1] in (*_PLURALS, "aorta") else phrase


def there_is(phrase: str, hedged: bool = False) -> str:
    verb = "may be" if hedged else "are" if _PLURAL.search(_subject(phrase)) else "is"
    return f"there {verb} {with_article(phrase)}"


def restate(bare: str, mention: Mention, place_last: bool = True) -> str | None:
    """A sentence that names a finding and no more, reworded to say all of `mention`."""
    hedged = mention.call == "uncertain"
    if name := noun_phrase(bare):
        return there_is(with_details(name, mention, place_last), hedged)
    match = _DESCRIPTION.fullmatch(bare)
    if not match or mention.side or mention.zone or mention.severity not in (None, *_ADVERBS):
        return None
    verb, adverb = "may be" if hedged else match["verb"], _ADVERBS.get(mention.severity or "")
    return " ".join(filter(None, ["the", match["subject"], verb, adverb, match["adjective"]]))
