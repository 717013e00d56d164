"""Which studies are of one patient: by the rule in `person`, and by what readers have said."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, or_, select
from sqlalchemy.orm import Session, selectinload

from ..errors import CxrcapError
from . import audit
from .database import Store, find_study
from .person import Comparison, Person, Verdict, compare
from .schema import Link, Study

MOST_COMPARED = 500  # the latest studies under one id; only a misused id has more
_AMBIGUOUS = "The details agree, but they have been used for more than one patient."


class RelatedStudy(NamedTuple):
    """Another study that shares an id, a name and birth date, or a link."""

    study: Study
    verdict: Verdict
    reason: str
    is_decided: bool  # by a reader, for these very two studies


def age_in(study: Study) -> float | None:
    ages = (film.display.get("age_years") for film in study.films)
    return next((age for age in ages if age is not None), None)


def related_studies(session: Session, study: Study) -> list[RelatedStudy]:
    return _PatientMatcher(session, study).related()


def link(store: Store, uid: str, other_uid: str, is_same: bool | None, by: str) -> None:
    """Records a reader's word on two studies. With `None`, their tags decide again."""
    with store.writing() as session:
        study, other = find_study(session, uid), find_study(session, other_uid)
        if study is other:
            raise CxrcapError("Choose another study than the one that is open.")
        low, high = sorted((study.id, other.id))
        earlier = session.scalar(select(Link.is_same).filter_by(study_id=low, other_id=high))
        if earlier == is_same:
            return
        session.execute(delete(Link).filter_by(study_id=low, other_id=high))
        if is_same is not None:
            session.add(Link(study_id=low, other_id=high, is_same=is_same, author=by))
        said = {
            True: "same patient as",
            False: "not the patient of",
            None: "left to the tags, with",
        }
        action: audit.Action = "unlink" if is_same is False else "link"
        for one, two in ((uid, other_uid), (other_uid, uid)):
            audit.add(session, by, action, one, f"{said[is_same]} study {two[:8]}")


def first_of_each_patient(session: Session, studies: Sequence[Study]) -> list[Study]:
    """For each study, the first in `studies` that is of its patient."""
    places = {study.id: place for place, study in enumerate(studies)}
    earlier = list(range(len(studies)))  # a union-find forest

    def root(place: int) -> int:
        while earlier[place] != place:
            place = earlier[place]
        return place

    for place, study in enumerate(studies):
        for other in related_studies(session, study):
            if other.verdict == "same" and other.study.id in places:
                first, second = sorted((root(place), root(places[other.study.id])))
                earlier[second] = first
    return [studies[root(place)] for place in range(len(studies))]


class _PatientMatcher:
    """The studies around one, and how each stands to it. Studies are known by their row's id."""

    def __init__(self, session: Session, study: Study) -> None:
        self._session, self._own = session, study.id
        self._studies: dict[int, Study] = {}
        self._persons: dict[int, Person] = {}
        self._links: dict[int, dict[int, Link]] = defaultdict(dict)
        self._compare = cache(compare)  # most of a patient's headers are alike
        self._found: dict[int, tuple[Verdict, str]] = {}
        self._add([study])

    def related(self) -> list[RelatedStudy]:
        """A link carries the whole of the linked study's patient with it."""
        own_links = self._links[self._own]
        self._load_linked(own_links)
        self._found = {x: (_verdict_of(one), _reason_of(one)) for x, one in own_links.items()}
        self._found[self._own] = ("same", "")
        starts = [self._own, *(other for other, one in own_links.items() if one.is_same)]
        for start in starts:  # it grows
            for member in [start, *self._compare_candidates(start)]:
                starts += self._follow_links(member)
        self._resolve_answered_doubts()
        return [
            RelatedStudy(self._studies[other], verdict, reason, other in own_links)
            for other, (verdict, reason) in self._found.items()
            if other != self._own
        ]

    def _compare_candidates(self, start: int) -> list[int]:
        """Gives a verdict on the studies that share a key with `start`. Returns those it joins."""
        study = self._studies[start]
        keys = [x == key for x in (Study.id_key, Study.name_key) if (key := getattr(study, x.key))]
        candidates = [x for x in self._load(or_(*keys)) if x != start] if keys else []
        comparisons = {x: self._comparison(start, x) for x in candidates}
        unlinked = {x: self._unlink_of(x) for x in candidates}
        agreeing = [x for x in candidates if comparisons[x].verdict == "same" and not unlinked[x]]
        different = [x for x in candidates if comparisons[x].verdict == "different"]
        ambiguous, joined = (
            self._ambiguous_among(agreeing) | self._shared_with(different, agreeing),
            [],
        )
        for other in filter(self._is_open, candidates):
            verdict, reason, _ = comparisons[other]
            if unlink := unlinked[other]:
                verdict, reason = "different", _reason_of(unlink)
            elif other in ambiguous:
                verdict, reason = "doubt", _AMBIGUOUS
            elif verdict == "same":
                joined.append(other)
                reason = reason if start == self._own else "It agrees with a linked study."
            if verdict != "different" or other not in self._found:
                self._found[other] = (verdict, reason)
        return joined

    def _follow_links(self, member: int) -> list[int]:
        links = {x: one for x, one in self._links[member].items() if one.is_same}
        new = [x for x in links if self._is_open(x) and not self._unlink_of(x)]
        self._load_linked(new)
        self._found |= {other: ("same", _reason_of(links[other])) for other in new}
        return new

    def _ambiguous_among(self, agreeing: Collection[int]) -> set[int]:
        """A header with no birth date agrees with a father and his son, and must join neither."""
        persons = {self._persons[one] for one in agreeing}
        contradicting = {
            a for a in persons for b in persons if self._compare(a, b).verdict == "different"
        }
        return {
            one
            for one in agreeing
            if self._persons[one] in contradicting
            or any(not link.is_same and x in agreeing for x, link in self._links[one].items())
        }

    def _shared_with(self, different: Collection[int], agreeing: Collection[int]) -> set[int]:
        """The same as the father sees it: that header may be his son's, until a reader says."""
        shared = set()
        for one in agreeing:
            conflicts = [x for x in different if self._comparison(one, x).verdict == "same"]
            said = {x: link.is_same for x, link in self._links[one].items()}
            if conflicts and not any(said.get(conflict) is False for conflict in conflicts):
                shared.add(one)
        return shared

    def _resolve_answered_doubts(self) -> None:
        """What a reader said of one study of another patient holds for that patient's others."""
        unlinked = {
            x: link for x in self._found if self._is_open(x) and (link := self._unlink_of(x))
        }
        unlinked |= {x: link for x, link in self._links[self._own].items() if not link.is_same}
        for other, (verdict, reason) in self._found.items():
            for refused, link in unlinked.items() if verdict == "doubt" else ():
                is_alike = (
                    reason != _AMBIGUOUS and self._comparison(other, refused).verdict == "same"
                )
                if other == refused or is_alike:
                    self._found[other] = ("different", _reason_of(link))

    def _is_open(self, other: int) -> bool:
        is_joined = other in self._found and self._found[other][0] == "same"
        return not is_joined and other not in self._links[self._own]

    def _unlink_of(self, other: int) -> Link | None:
        """A reader's word that it is not the patient of a study that has been joined."""
        for member, link in self._links[other].items():
            if not link.is_same and member in self._found and self._found[member][0] == "same":
                return link
        return None

    def _comparison(self, one: int, other: int) -> Comparison:
        return self._compare(self._persons[one], self._persons[other])

    def _load_linked(self, ids: Collection[int]) -> None:
        if missing := set(ids) - self._studies.keys():
            self._load(Study.id.in_(missing))

    def _load(self, which: ColumnElement[bool]) -> list[int]:
        query = select(Study).where(which).order_by(Study.id.desc()).limit(MOST_COMPARED)
        studies = self._session.scalars(query.options(selectinload(Study.films))).all()
        self._add([study for study in studies if study.id not in self._studies])
        return [study.id for study in studies]

    def _add(self, studies: Sequence[Study]) -> None:
        for study in studies:
            self._studies[study.id] = study
            self._persons[study.id] = Person.of(study.identity, age_in(study))
        ids = [study.id for study in studies]
        query = select(Link).where(Link.study_id.in_(ids) | Link.other_id.in_(ids))
        for link in self._session.scalars(query) if ids else ():
            self._links[link.study_id][link.other_id] = link
            self._links[link.other_id][link.study_id] = link


def _verdict_of(link: Link) -> Verdict:
    return "same" if link.is_same else "different"


def _reason_of(link: Link) -> str:
    return f"{'Linked' if link.is_same else 'Unlinked'} by {link.author}."
