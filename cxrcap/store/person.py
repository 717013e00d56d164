"""The rule that says whether two DICOM headers are of one patient. It asks no database."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from enum import IntEnum
from typing import Literal, NamedTuple

from rapidfuzz.distance import OSA

from .dates import real_date
from .spelling import Name, bare_id, names_in, without_digraphs

Verdict = Literal["same", "doubt", "different"]

_PLACEHOLDER = re.compile(
    "(?:anon(?:ym[a-z]*)?|deidentified|unidentified|unknown|unk|unbekannt|inconnue?|desconocid[oa]"
    "|none|null|nil|na|nn|no|not|name|id|mrn|patient|first|last|given|provided|available"
    "|removed|redacted|blinded|default|dummy|demo|test|temp|tmp|emergency|trauma|male|female|x)+"
    "|(?:john|jane)doe|doe(?:john|jane)|9{5,}|"
)
_LONGEST_PLACEHOLDER = 40
_GENERATIONS = {"jr", "sr", "ii", "iii", "iv"}
_AGE_SLACK_YEARS = 1.5  # an age is in whole years, and may have been rounded up
_CAPPED_AGE = 89  # anonymisers give everyone older this age, or 90


class Match(IntEnum):
    """How one detail compares."""

    DIFFERS = 0
    PARTLY = 1  # of names: a word in common, as after a marriage, or between relatives
    NEARLY = 2  # a slip of the keys
    UNKNOWN = 3
    AGREES = 4


@dataclass(frozen=True, repr=False)
class Person:
    """What a header says of its patient. A placeholder counts as nothing said."""

    id: str
    issuer: str
    names: tuple[Name, ...]
    born: date | None
    sex: str
    age: float | None  # only for want of a birth date
    year_of_age: float | None  # when they were that age

    @classmethod
    def of(cls, identity: Mapping[str, str], age: float | None = None) -> "Person":
        born, taken = real_date(identity["birth_date"]), real_date(identity["study_date"])
        if born and taken and born >= taken:  # anonymisers write the study's date
            born = None
        sex = identity["sex"].strip().upper()[:1]
        names = names_in(identity["patient_name"])
        age = None if born else age
        return cls(
            real_id(identity["patient_id"]),
            real_id(identity.get("issuer", "")),  # earlier releases did not read it
            tuple(_loose(name) for name in names if not _is_placeholder("".join(name.words))),
            born,
            sex if sex in ("F", "M") else "",
            age,
            round(_year(taken), 1) if taken and age is not None else None,
        )

    @property
    def name_key(self) -> str:
        """Finds this patient's studies under another id. Empty without a name and a birth date."""
        if not (self.names and self.born):
            return ""
        family, given, _ = self.names[0]
        words = ["".join(family), *given[:1]] if given else [x for x in family if len(x) > 1]
        return hashlib.sha256(" ".join([str(self.born), *sorted(words)]).encode()).hexdigest()[:16]


class Comparison(NamedTuple):
    verdict: Verdict
    reason: str  # for the reader. It names details and never quotes them
    is_contradicted: bool  # some detail that both give is not the same


def real_id(text: str) -> str:
    return "" if _is_placeholder(bare := bare_id(text)) else bare


def compare(one: Person, other: Person) -> Comparison:
    """Agreement joins and a contradiction separates. All else is for a reader to decide."""
    name, born = compare_names(one, other), _compare_births(one, other)
    if name == Match.PARTLY:
        name = Match.NEARLY if born == Match.AGREES else Match.DIFFERS
    is_corroborated = name == born == Match.AGREES
    # These three differ for one person too: at another hospital, or by a wrong click.
    lesser = {
        "ID": _compare_exactly(one.id, other.id),
        "ID's issuer": _compare_exactly(one.issuer, other.issuer),
        "sex": _compare_exactly(one.sex, other.sex),
    }
    details = {"name": name, "birth date" if one.born and other.born else "age": born} | lesser
    has_one_id = lesser["ID"] == Match.AGREES

    if differing := [detail for detail, match in details.items() if match < Match.UNKNOWN]:
        if Match.DIFFERS in (name, born) or (not has_one_id and "sex" in differing):
            is_possible = False
        else:
            is_possible = is_corroborated or (has_one_id and Match.DIFFERS not in lesser.values())
        reason = f"The {listed(differing)} {'differ' if differing[1:] else 'differs'}."
        return Comparison("doubt" if is_possible else "different", reason, True)
    if has_one_id and Match.AGREES in (name, born):
        agreeing = [x for x in ("ID", "name", "birth date") if details.get(x) == Match.AGREES]
        return Comparison("same", f"The {listed(agreeing)} agree.", False)
    if has_one_id:
        return Comparison("doubt", "Only the ID agrees.", False)
    if is_corroborated:
        return Comparison("doubt", "The name and birth date agree, but an ID is missing.", False)
    return Comparison("different", "Too little is known of the patient.", False)


def compare_names(one: Person, other: Person) -> Match:
    """By the best pair of spellings. One in Latin letters says nothing of one in ideographs."""
    pairs = [(a, b) for a in one.names for b in other.names if _is_latin(a) == _is_latin(b)]
    return max((_compare_spellings(*pair) for pair in pairs), default=Match.UNKNOWN)


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _is_placeholder(text: str) -> bool:
    return len(text) <= _LONGEST_PLACEHOLDER and bool(_PLACEHOLDER.fullmatch(text))


def _is_latin(name: Name) -> bool:
    return "".join(name.words).isascii()


def _loose(name: Name) -> Name:
    family, given = (tuple(map(without_digraphs, part)) for part in (name.family, name.given))
    return Name(family, given, tuple(word for word in name.suffix if word in _GENERATIONS))


def _year(day: date) -> float:
    return day.year + day.timetuple().tm_yday / 366


def _compare_exactly(one: str, other: str) -> Match:
    if not (one and other):
        return Match.UNKNOWN
    return Match.AGREES if one == other else Match.DIFFERS


def _compare_spellings(one: Name, other: Name) -> Match:
    whole, other_whole = "".join(one.words), "".join(other.words)
    is_renumbered = re.findall(r"\d+", whole) != re.findall(r"\d+", other_whole)  # as pseudonyms
    if is_renumbered or (one.suffix and other.suffix and one.suffix != other.suffix):
        return Match.DIFFERS
    if whole == other_whole or sorted(one.words) == sorted(other.words):
        return Match.AGREES
    if "".join(one.family) == "".join(other.family):
        if not (one.given and other.given):
            return Match.UNKNOWN
        fits = [_is_short_for(*pair) for pair in zip(one.given, other.given, strict=False)]
        if all(fits):
            return Match.AGREES
        if fits[0] or one.given[0][:3] == other.given[0][:3]:
            return Match.NEARLY
    full, other_full = ({x for x in name.words if not _is_initial(x)} for name in (one, other))
    if full == other_full and len(full) > 1:  # one was written with no ^ between its parts
        return Match.AGREES
    if _is_latin(one) and OSA.distance(whole, other_whole) <= min(len(whole), len(other_whole)) / 5:
        return Match.NEARLY
    return Match.PARTLY if full & other_full else Match.DIFFERS


def _is_initial(word: str) -> bool:
    return len(word) == 1 and word.isascii()


def _is_short_for(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return short == long or (_is_initial(short) and long.startswith(short))


def _compare_births(one: Person, other: Person) -> Match:
    """An age can contradict a birth date or another age, but too many share one for it to agree."""
    if one.born and other.born:
        if one.born == other.born:
            return Match.AGREES
        digits, other_digits = f"{one.born:%Y%m%d}", f"{other.born:%Y%m%d}"
        is_swapped = digits == f"{other.born:%Y%d%m}"
        # Not a slip in the decade: that is how a parent differs from a child of the same name.
        is_typo = digits[:3] == other_digits[:3] and OSA.distance(digits, other_digits) == 1
        return Match.NEARLY if is_swapped or is_typo else Match.DIFFERS
    if (years := _birth_years(one)) and (other_years := _birth_years(other)):
        gap = max(years[0] - other_years[1], other_years[0] - years[1])
        return Match.DIFFERS if gap > _AGE_SLACK_YEARS else Match.UNKNOWN
    # With no dates, the years between the studies might explain it.
    if one.age and other.age and abs(one.age - other.age) > _AGE_SLACK_YEARS:
        return Match.NEARLY
    return Match.UNKNOWN


def _birth_years(person: Person) -> tuple[float, float] | None:
    """The earliest and the latest that the header allows."""
    if person.born:
        return _year(person.born), _year(person.born)
    if person.age is None or person.year_of_age is None:
        return None
    year = person.year_of_age - person.age
    return (0 if person.age >= _CAPPED_AGE else year), year
