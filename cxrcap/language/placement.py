"""Tubes and lines that a sentence puts in the wrong place, without calling them malpositioned."""

import re
from collections.abc import Iterator

from .findings import Call, names_a_finding
from .scope import REACH, call_of

_DEVICE = re.compile(
    r"\b(?:(?P<airway>(?:endo|oro|naso)?-?tracheal(?: tube)?(?<!\btracheal)|tracheostomy"
    r"|(?:breathing|et) tube)"
    r"|(?P<enteric>(?:naso|oro)-?(?:gastric|enteric|jejunal|duodenal)|dobb?hoff|ryle'?s|corpak"
    r"|(?:feeding|enteric|enteral|gastric|o?esophagogastric) (?:tube|catheter))"
    r"|(?P<drain>(?:chest|pleural|intercostal|thoracostomy) (?:tube|drain|catheter)|pigtail|drain)"
    # These belong in an artery or a ventricle.
    r"|(?P<cardiac>swan|(?:pulmonary arter\w+|posteroanterior|arterial) (?:catheter|line)"
    r"|balloon pump|pacemaker|pacer|pacing|defibrillator|leads?(?! to\b)|electrode|stent)"
    r"|(?P<venous>catheter|port|(?:central|venous|jugular|subclavian|dialysis|hickman) line)"
    r"|(?P<unnamed>tubes?|(?<!pleural )lines?|tip|side[ -]?(?:hole|port)"
    r"|^(?:it|this)(?= (?:now )?(?:ends|terminates|enters|passes|courses|is coiled)\b)))s?\b"
)
_AT = (
    r"\b(?:in|into|within|inside|at|down|up|(?<!distal )(?<!proximal )to|towards?|over|overl\w+"
    r"|enter\w*|intubat\w+|reach\w*"
    r"|cannulat\w+|follow\w*|along|via|through|select\w+"
    r"|^)(?: (?!and\b|above\b|from\b|(?:proximal|distal) to\b|with\b)[\w-]+){0,6}? ?\b"
)
_BRONCHUS = r"(?:main[ -]?stem|bronch(?:us|i|ial)|(?:right|left) main(?! pulm))"
_THROAT = r"(?:\w*pharyn\w+|throat|mouth|pi?y?riform)"
_ESOPHAGUS = r"o?esophag(?:us|eal)"
_WRONG_PLACES = {
    "airway": rf"{_AT}(?:{_BRONCHUS}|{_THROAT}|{_ESOPHAGUS}|stomach|larynx)"
    r"|\b(?:at|on|below|beyond|past|abut\w*|touch\w*|(?:close|distal) to|near)"
    r" (?:the )?(?:level of the )?carina|\b(?:above|at) the (?:vocal )?cords|endobronchial"
    r"|(?<![\d.])(?:\d ?mm|(?:0?\.\d|1(?:\.0)?) ?cm) (?:above|from) the carina"
    r"|\b(?:is|lies|sits|slightly|very|rather) (?:low|high|deep)\b"
    r"|\b(?:outside|not (?:in|within)) the trachea",
    "enteric": rf"{_AT}(?:{_BRONCHUS}|{_THROAT}|{_ESOPHAGUS}|lung|lobe|trachea|airway|pleural"
    r"|(?:hemi)?thorax|chest|neck|(?:gastro-?o?esophageal|o?esophagogastric|ge|go) junction)"
    r"|\b(?:above|short of|proximal to) the (?:\w*diaphragm|stomach|(?:gastro\S+|ge) junction)"
    r"|\bnot (?:\w+ ){1,3}(?:stomach|diaphragm)|intrabronchial|endobronchial|intrapulmonary",
    "drain": rf"{_AT}(?:subcutaneous|soft tissues?"
    rf"|(?<!along the )(?<!along the lateral )chest wall|fissure|abdomen|liver|spleen"
    r"|parenchyma|mediastinum)|\b(?:outside|external to|extra-?(?:thoracic|pleural)"
    r"|intra-?(?:fissural|parenchymal)|below the diaphragm|not (?:\w+ ){1,3}pleural)\b",
    "cardiac": r"\b(?:perforat\w+|detached|disconnected)",
    "venous": rf"{_AT}(?:arter(?:y|ial)|aort\w+|carotid|azyg\w+|ventricle|contralateral|opposite"
    r"|pleural|mammary|internal thoracic|hepatic|coronary sinus)"
    r"|\b(?:into|up|ascend\w*|towards?|tip(?: \w+){0,2}|terminat\w+"
    r"|end(?:s|ing)) (?:\w+ ){0,4}(?:jugular|neck|subclavian|axill\w+|arm)\b"
    r"|\b(?:cranially|cephalad|retrograde|(?:intra-?)?arterial|extra-?vascular|coiled|looped)\b",
    "unnamed": rf"{_AT}(?:{_BRONCHUS}|{_THROAT}|{_ESOPHAGUS}|azyg\w+|carotid|subclavian artery)"
    r"|\b(?:below|beyond|past) the carina|\boutside the (?:thora|chest|pleura)",
}
_WRONG_ANYWHERE = (
    r"\b(?:dis(?:lodge|place)\w+\b(?! (?:\w+ ){0,3}fractur)|migrat\w+|kink\w*|misdirected"
    r"|(?:low|high)[ -](?:lying|position\w*)|high[ -]riding"
    r"|too (?:low|high|deep|far|short|shallow|proximal|distal|close)|(?:fallen|pulled|come) out"
    r"|(?:incorrect|improper|inappropriate|wrong|poor|bad|suboptimal|abnormal|aberrant"
    r"|unsatisfactory)(?:ly)? (?:position|place|site|locat|course)\w*"
    r"|position is (?:incorrect|unsatisfactory|suboptimal|abnormal)"
    r"|not (?:in )?(?:an? |the )?(?:satisfactor|correct|appropriate|proper|adequate|expected|good"
    r"|well)\w* ?(?:position|place|site|locat)\w*|out of position)"
)
_WRONG = {kind: re.compile(f"{place}|{_WRONG_ANYWHERE}") for kind, place in _WRONG_PLACES.items()}
_WRONG_BEFORE = re.compile(rf"{_WRONG_ANYWHERE}(?: of)?(?: (?!and\b|with\b)[\w-]+){{0,3}} $")
_HOLDS = re.compile(rf"{_BRONCHUS} (?:contains|is entered by|is intubated)")
_MOVE = (
    r"(?:reposition\w*|re-?sit\w+|withdraw\w*|retract\w*|removed from"
    r"|advanc(?:e|ing|ement|ed(?! imag))"
    r"|pull\w*(?: \w+){0,3} back)"
)
_ADVICE = re.compile(
    r"\b(?:recommend\w*|suggest|advise|consider|please|should|must|could|needs?|requires?"
    rf"|benefit from)(?: (?:to|be|that|it|is|the|tube|line|catheter|slight|\w+ly))* {_MOVE}\b"
    rf"|\b{_MOVE}(?: [\w.]+){{0,8}} (?:recommended|advised|suggested|required|needed|necessary)"
    r"|^(?:advance|withdraw|retract|reposition|pull back)\b"
    r"|\b(?:not |un)safe (?:to|for) (?:feed|use)"
)
_NO_ADVICE = re.compile(r"\b(?:no|not(?! safe)|if|patient)\b")

_PHRASE_BREAK = re.compile(r"[,;:]|\b(?:and|with|but)\b")
# A later phrase is still about the device if it has no subject of its own.
_SAME_SUBJECT = re.compile(
    r" ?(?:(?:the|its|their) )?(?:distal )?(?:tip|side|end\w*|it|which|is|are|has|appears?|now"
    r"|still"
    r"|then|in|into|within|over|outside|beyond|towards?|probably|at|down|up|to|too|not|below"
    r"|above|just|likely|possibly|\d+"
    r"|lies|sits|remains|runs|goes|\w+(?:ed|ing)|enters|(?:pass|cours|terminat|cross)es"
    r"|(?:extend|project|loop|coil|curl|turn)s|(?:right|left) main\w*|suggest\w*)\b"
)
_REACHES_STOMACH = re.compile(
    r"\b(?:stomach|gastric (?:body|fundus|antrum)|duoden\w+|jejun\w+|abdomen|off the|out of"
    r"|(?:below|beneath|beyond) the (?:\w+ )?(?:\w*diaphragm|field|film|image))"
)
_NOT_THERE = re.compile(
    r"\b(?:no|not|without|nor|previously|formerly|out of|from|clear of)\b(?! (?:\w+ )?change)"
)
_CORRECTED = re.compile(
    r"(?<!to )(?<!not )\b(?:been|was|since|now) (?:removed|repositioned|replaced|corrected"
    r"|withdrawn|retracted|advanced|pulled back)\b"
)


def _devices(sentence: str) -> Iterator[tuple[str, int, int, int]]:
    """Each device's kind, where its name starts and ends, and where the next device starts."""
    found: list[re.Match[str]] = []
    for match in _DEVICE.finditer(sentence):
        # "Its tip" and the "catheter" of "pigtail catheter" are not another device.
        joined = found and not sentence[found[-1].end() : match.start()].strip(" -ganz")
        if not (found and (joined or match.lastgroup == "unnamed")):
            found.append(match)
    for match, following in zip(found, [*found[1:], None], strict=False):
        yield str(match.lastgroup), *match.span(), following.start() if following else len(sentence)


def _wrong_place(kind: str, said: str) -> Call | None:
    """The call on malposition, from what is `said` after a device's name."""
    call: Call | None = None
    start = 0
    for count, phrase in enumerate(_PHRASE_BREAK.split(said)):
        start = said.index(phrase, start)
        wrong = _WRONG[kind].search(phrase) if not count or _SAME_SUBJECT.match(phrase) else None
        if not wrong:
            continue
        lead, rest = phrase[: wrong.start()], said[start + wrong.end() :]
        if names_a_finding(_DEVICE.sub("", phrase[: wrong.end()])):
            continue  # it is the place of something else
        on_its_way = re.search(r"esophag|chest|thorax|neck", wrong[0]) and not re.search(
            r"coil|curl|loop|tip|side|not ", phrase[: wrong.end()]
        )
        if kind in ("enteric", "unnamed") and on_its_way and _REACHES_STOMACH.search(rest):
            continue
        if not (_NOT_THERE.search(lead) or _CORRECTED.search(rest)):
            return call_of("malposition", lead.replace(" not ", " "), "", "") or "present"
        call = "absent"
    return call


def placement_calls(sentence: str) -> Iterator[Call]:
    """A call on malposition for each wrong place, and for advice to move a tube or line."""
    for kind, start, end, stop in _devices(sentence):
        before, said = sentence[:start][-REACH:], sentence[end:stop][:REACH]
        if wrong := _WRONG_BEFORE.search(before):
            call = call_of("malposition", before[: wrong.start()], "", said)
        elif _HOLDS.search(before):
            call = "present"
        elif call := _wrong_place(kind, said):
            own = call_of("device", _PHRASE_BREAK.split(before)[-1], "", "")
            call = call if own == "present" else own
        if call:
            yield call
    advice = _ADVICE.search(sentence)
    if advice and not _NO_ADVICE.search(_PHRASE_BREAK.split(sentence[: advice.end()])[-1]):
        yield "present"
