"""The Technique section, as it is first filled in."""

from .schema import Study
from .statuses import FilmState

_NAMED_VIEWS, _OTHER_VIEW = ("PA", "AP"), "Frontal"
_ONE_VIEW, _TWO_VIEWS = "{} chest radiograph.", "{} and lateral chest radiographs."


def default_technique(study: Study) -> str:
    frontal = (FilmState.DRAFTED, FilmState.CHILD)
    views = [film.display["view"] for film in study.films if film.state in frontal]
    if not views:
        return ""
    has_lateral = any(film.state == FilmState.LATERAL for film in study.films)
    view = views[0] if views[0] in _NAMED_VIEWS else _OTHER_VIEW
    return (_TWO_VIEWS if has_lateral else _ONE_VIEW).format(view)


def is_default_for_one_view(technique: str) -> bool:
    return technique.strip() in map(_ONE_VIEW.format, (*_NAMED_VIEWS, _OTHER_VIEW))
