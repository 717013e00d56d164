"""Whether a mention is denied, hedged, or not about this film.

As in ConText (Harkema et al. 2009), cues act forward or backward within a clause. Here a cue must
also govern the mention: it passes along a list, but not into a new statement or a qualifying
phrase. A cue whose reach is in doubt is taken not to reach, so the finding counts as stated.
"""

import re
from collections.abc import Iterator

from .findings import CRITICAL_FINDINGS, Call, names_a_finding

_CLAUSE_BREAK = re.compile(
    r";|\b(?:but|however|although|though|except|otherwise|aside from|apart from|other than"
    r"|besides|save for|despite|because|whereas|while|whilst|where)\b"
    r"|(?:,|\band) (?=(?:stable|unchanged|mild|minimal)\b)"
    r"|(?<!\bif)(?<!that)(?<!think)(?<!believe)(?<!whether)(?<!:) (?=there (?:is|are|remains?)\b)"
    r"|(?<!consistent)(?<!compatible)(?<!keeping)(?<!seen)(?<!mistaken)(?<!confused) with\b"
)

REACH = 300  # characters either way; text with no full stop must not take minutes to read

_SIZE = r"small(?:er)?|tiny|trace|minimal|moderate|larger?|massive|huge|big|extensive|tension|\d+"
_SIDE = r"left|right|bilateral"
_KNOWN = r"the|this|known|stable|unchanged|persist\w+|enlarging|increas\w+|worsen\w+|decreas\w+"
_SEEN = (
    r"seen|identified|present|visuali[sz]ed|visible|demonstrated|evident|appreciated|appreciable"
    r"|apparent|detected|detectable|noted|found|observed|shown|discernible|identifiable"
)
_VERB = r"is|are|was|were|has|have|persists?|remains?|measur\w+|appears?|shows?"
_ADVERB = r"(?!previously|initially|originally|formerly)\w+ly"  # not of an earlier time
_CHANGE = (
    r"chang\w+|increase|decrease|reduction|improvement|progression|worsening|resolution"
    r"|difference|different|larger|smaller|bigger|better|worse|growth|size"
)

# Forward cues. Each alternative that denies nothing comes before the one that it begins like.
_FORWARD = re.compile(
    r"\b(?:(?P<idle>"
    r"(?:no|without)(?: (?:interval|significant|substantial|further|definite|gross|real|major"
    r"|overall"
    rf"|obvious|\w+(?:ble|ly)|complete|full|total"
    rf"|(?:evidence|signs?) of))* (?:{_CHANGE})\b(?! to suggest)"
    r"|(?:no|without) (?:doubt|question|mention|more than|less than|comparisons?|priors?(?=,|$))"
    r"|no longer(?! (?:an?(?! tension| large)|any|evidence|sees?|shows?)\b)"
    r"|(?:partial\w*|incomplete\w*|near\w*|almost|some|slight\w*|further|continu\w+|ongoing|not"
    r"|largely|mostly|essentially|virtually|awaiting|until|ensure|confirm|document|for)"
    r"(?:[ -](?:interval|complete\w*|total\w*|full\w*|yet))* (?:resol\w+|clear\w+|evacuation)"
    r"|(?:sure|certain|unclear|uncertain|tell|say|determine) if|if any\w*"
    r")|(?P<gone>"
    r"(?:resolution|clearing|clearance|evacuation|disappearance) of"
    r"|(?:^|(?<=[,:] )|(?<=now )|(?<=and )|(?<=fully )|(?<=completely )|(?<=^- ))resolved"
    r"|no longer \w+"
    r")|(?P<removed>removal of|correction of"
    r")|(?P<denial>"
    r"no|nil|nor(?: is there(?: an?)?)?|neither|without|never|nothing|negative for|negatives(?=:)"
    r"|(?:free|clear|absence|lack) (?:of|from)"
    r"|rather than|instead of|^(?:absent|negative|healed)$|(?<!nothing )(?:excludes|rules out)"
    r"|(?:has|have) (?:now )?(?:excluded|ruled out)"
    r"|(?:(?:can)?not|fails? to|unable to)(?: \w+ly)? (?:see|identify|show|demonstrate|reveal"
    r"|detect|appreciate|find|have|suggest|indicate|represent|think|believe|look like|appear"
    r"|(?:thought|felt) to \w+|suggestive|indicative|typical|consistent|compatible|due to"
    r"|suspicious|concerning)"
    r"|(?<!sure )(?<!or )not(?: \w+ly)?(?= (?:an?|any)\b)|not(?: \w+ly)?$"
    r")|(?P<aside>"
    r"if|should(?= an?\b| there)|history of|(?:evaluat|assess)\w* (?:for|of)|risk (?:of|for)"
    r"|(?:check|look|monitor|watch|observe)\w* for"
    r"|\w*sensitiv\w+(?: \w+){0,2} (?:for|of|(?:to|in) detect\w*)"
    r"|mimic\w*|simulat\w+|(?:mistaken|confused) (?:for|with)|prevent\w*"
    r"|(?:pleurodesis|surgery|treated|treatment|resection|repair|graft\w*) for|repair of|repaired"
    r"))\b"
)
_REQUEST = re.compile(
    r"\W*(?:(?:clinical )?(?:indications?|history|question|details|information)"
    r"|reason for \w+|request)\s*:(?!.*\b(?:findings?|impression):)"
)
_PAST = re.compile(
    r"(?:^|\b(?:from|for|after|to) )(?:an? )?(?:prior|previous|remote|past) [\w ]*$"
    r"|\b(?:had an?|previously) $"
)

_SEPARATOR = re.compile(r"(,? ?\b(?:and/or|n?or|and)\b|[,/:()]|(?<!\S)-+(?!\S))")
# In dictation without punctuation, a size or side after a noun or a verdict starts a new item.
_RUN_ON = re.compile(
    r"\b(?:(?:normal|clear|intact|unremarkable|enlarged|midline|enlargement|widening|thickening"
    rf"|alignment|displacement|{_SEEN})(?<!no visible)"
    rf"|(?!(?:{_SIZE}|{_SIDE}|{_KNOWN}|an?|any|new|of|for|n?or|and"
    r"|to|in|on|at|with|is|are|be|gross|acute|other|further|frank|overt|clear-cut|discrete|very"
    r"|xxxx|[cm]m|suggests?|indicate|represent|post|more|such|either)\b)"
    r"[a-z]+(?<!ly)(?<!al)(?<!ble)(?<!nt)(?<!ed)(?<!ous)(?<!ive)(?<!ite)(?<!ic)(?<!ar)(?<!ing))"
    rf"(?= (?:{_SIZE}|{_SIDE}|an?|new|persistent|possible|probable)\b)"
)
_NEW_SUBJECT = re.compile(
    rf"^ ?(?:{_KNOWN}|an?|now|only|just|also|still|again|possibl\w+|probabl\w+|likely|query"
    r"|suspect\w+|question\w*|suggest\w+|consistent|compatible|in keeping|concern\w+|worrisome"
    r"|(?:suspicious|positive) for|which|indicating|cannot|can|development|yes)\b"
    r"|\b(?:normal|unremarkable|intact|persists?|remains?|developed|cannot|may|might)\b"
)
_PARTICULAR = re.compile(
    rf"\b(?:{_SIZE}|{_SIDE}|new|residual|recurrent|apical|loculated|subtle|slight|shallow|thin"
    rf"|{_KNOWN}|present|noted|suspected|likely|possible|under\w*|below|beneath|at|on)\b|\d"
)
_HAS_VERB = re.compile(rf"\b(?:{_VERB})\b|\w (?:{_SEEN})\b ?$")
# "No shift from the pneumothorax" denies the shift; "no sign of the pneumothorax" denies both.
_QUALIFIES = re.compile(
    r"\b(?:in(?! keeping)|from|by|around|about|beyond|within|after|following|since|given|for the"
    r"|(?:due|owing|related|secondary|adjacent|component|attributable|next) to|to the"
    r"|(?:enlargement|expansion|extension|drainage|complications?|components?|cause|effect) of"
    r"|(?:show|reveal|demonstrat)ing(?= an?\b)"
    rf"|markings|vessels|(?<!there )(?<!this )(?<!it )(?:{_VERB})(?! $))\b"
)
_POINTS_TO = re.compile(
    r"^(?!.*\b(?:markings|vessels)\b).*\b(?:to (?:suggest|indicate)|suggest\w+|suspicious for"
    r"|concerning for|(?:consistent|compatible) with)\b(?: the \w+ of)?"
    r"|.*\b(?:evidence|signs?|trace|presence|development|recurrence|re-?accumulation"
    r"|visuali[sz]ation) (?:of|for)(?: the\b)?"
)
_PRESUPPOSED = re.compile(r"\b(?:the|this|that|known)\b(?! (?:there|previous))")

_AUXILIARY = (
    r"(?:is|are|was|were|has|have|been|can|be|now|since|again|also|therefore|thus|currently|both"
    r"|completely|fully|entirely|totally|effectively|confidently|successfully|subsequently"
    r"|definitely|apparently|appears? to|which|there|today)"
)
# "Not seen" denies only for this film; not seen on any other, the finding is new.
_ELSEWHERE = (
    r"(?:previously|before|earlier|yesterday|initially|originally|formerly|then|until|last|when|\d"
    r"|(?:[\w']+ ){1,3}ago|(?:on|in|at|by|from|prior)\b"
    r"(?! (?:the )?(?:this|these|today|current|present|either|both|left|right|xxxx)\b"
    r"| the (?:film|radiograph|study|image|chest|lungs?)$))"
)
_BACKWARD = re.compile(
    rf"(?<!\w)(?:{_AUXILIARY} ){{0,6}}(?:(?:(?:can)?not"
    rf"|no longer)(?: (?:be|been|now|xxxx|well|{_ADVERB}))* (?:{_SEEN})(?<!well seen)"
    rf"(?! {_ELSEWHERE})|not (?:there|suspected|a concern|a feature|recurred|developed)"
    rf"|absent(?! {_ELSEWHERE})(?! (?!on|in|today|now|bilat)\w)"
    r"|(?:resolved|cleared|gone|disappeared|evacuated)(?! (?!completely|fully|entirely|since|after"
    r"|now|following|today|from|compared|when|on this|on today|in the inter|xxxx|no\b|lungs)\w)"
    r"|(?<!to be )(?:ruled out|excluded)"
    r"|(?P<removed>removed|corrected|repositioned)|(?:none|nil|negative|-ve)(?! for)|no(?= ?$))\b"
)
_POSTMODIFIER = re.compile(
    rf"(?:\w*| ?(?:(?:that|which) (?:was|were) )?(?:{_SEEN}|previously|described|reported|in|on|at"
    r"|of|from|within|over|under|below|beneath|after|following|bilaterally)\b"
    rf"(?: (?!(?:{_VERB}|not|cannot|be|near|almost|yet|{_ADVERB})\b)[\w'-]+)*) ?"
)
_REST_OF_NAME = re.compile(
    r"^ (?:lesion|component|collection|formation|changes?|disease|catheter|line|tube)\b"
)
_ANSWER = r"\s*(?:[:=(]|-+(?!ve))\s*"
_ANSWERS_NO = re.compile(
    rf"{_ANSWER}(?:(?:no|n|0|false|n/a)(?:$|\s*[,;)]| (?:evidence|signs?)\b| [a-z ]+:)"
    rf"|no (?:{_SEEN})$)| ?\[ ?\]$| ?\(-\)| no\b(?:$|[,;])"
)
_ANSWERS_YES = re.compile(rf"{_ANSWER}(?:yes|y|present|positive|{_SIZE}|{_SIDE})\b(?<! 0)")
_UNTICKED = re.compile(r"(?:\[ ?\]|☐) ?[a-z ]*$")
# The finding comes back later in the sentence without being named again.
_RETRACTED = re.compile(
    r"(?<!not )(?<!nor )\b(?:recurred|re-?accumulated|returned|reappeared)\b"
    r"|(?:with|now|,) (?:an? )?recurrence\b(?! of)"
    r"|\bthere is (?:now )?(?:one|now$)|\b(?:an?|small|large|tiny|moderate|new) (?:\w+ )?one\b"
    rf"|(?:,|;|\bbut)(?: now| still| is| it)* (?:{_SIZE}|present|persist\w+|new|recurrent)"
    r"(?: \w+)?(?: (?:on|at) the (?:left|right)| today| now|$)"
    r"|(?:[,;]|\bbut|\band|\bwhile) (?:that on )?the (?:left|right|other|old|contralateral)"
    r"(?:[ -]sided?)?(?: one)?(?: on the \w+)? (?:has not|persists|remains|is (?!clear|normal))"
    rf"|(?:,|\bbut)(?: it)? (?:is|has)(?: now| again| still| since)* (?:{_SEEN}|developed|appeared)"
    r"|\b(?:except|apart from|aside from|other than|save for) (?:on|at)\b"
    r"|\b(?<!no )(?<!without )(?:an?|some|tiny|small|trace|minimal|thin|slight|only)(?: \w+){0,2}"
    r" (?:residu\w+|remnant|component|rim|sliver|pocket|locule)\b(?: \w+){0,2}"
)
_STILL_THERE = re.compile(
    r"\b(?:persists?|remains?|unchanged|again|positive|larger|smaller|enlarg\w+)\b"
)

_AWAITED = re.compile(
    r"\b(?:until|once|unless|whether|if|ensure|confirm|check|sure|doubt|say)\b[^,]*$"
)
_EXPLAINED = re.compile(
    r" (?:is|was) (?:in fact |only |just |due to )?an? (?:skin ?fold|art[ei]fact)"
)

_HEDGE_BEFORE = re.compile(
    r"\b(?:may|might|could|possibl[ey]|possibility|probabl[ey]|likely|question\w*|query|suspect\w*"
    r"|suspici\w+|suggest\w*|concern\w*|worrisome|differential|versus|favou?r\w*|exclude|rule out"
    r"|equivocal|whether|uncertain|unclear|not sure)\b"
)
_HEDGE_AFTER = re.compile(
    r"\b(?:excluded|ruled out|(?:is|are) (?:possible|suspected|questioned|(?:un)?likely$))\b"
    r"|^ (?:versus|may be present)\b"
)


def clauses_of(sentence: str) -> Iterator[tuple[int, int]]:
    """Where each clause starts and ends. No cue reaches out of its clause."""
    start = 0
    for found in _CLAUSE_BREAK.finditer(sentence):
        yield start, found.start()
        start = found.end()
    yield start, len(sentence)


def _items(text: str) -> list[tuple[str, str]]:
    """The items of a list, each with the separator before it."""
    parts = ["", *_SEPARATOR.split(text)]
    return list(zip(parts[::2], parts[1::2], strict=True))


def _is_or(separator: str) -> bool:
    return separator.endswith(("or", "/"))


def _continues_list(items: list[tuple[str, str]], index: int) -> bool:
    """Whether this item belongs to the list before it, and is not a statement of its own."""
    separator, item = items[index]
    if _is_or(separator) or not item.strip():
        return True
    if separator in (":", "-", "--") or _NEW_SUBJECT.search(item):
        return False
    if any(_HAS_VERB.search(earlier) for _, earlier in items[max(index - 1, 1) : index]):
        return False
    if any(_is_or(later) for later, _ in items[index + 1 :]):
        return not (re.search(_SIDE, item) and re.search(_SIZE, item))
    first_is_whole = index == 1 and any(map(_HAS_VERB.search, (items[0][1], item)))
    return not (_PARTICULAR.search(item) or first_is_whole)


def _ends_in_a_finding(item: str) -> bool:
    """In "no effusion pneumothorax on the left", a comma was left out."""
    last = item.rpartition(" ")[2]
    return names_a_finding(last) and not last.endswith(("ed", "ic", "ous", "ive"))


def _reaches(kind: str, gap: str, named: str, after: str) -> bool:
    """Whether a forward cue governs the finding `named`, with `gap` between them."""
    gap = _RUN_ON.sub(r"\g<0>,", re.sub(r"(^|\bof|\bfor) ?:", r"\1", gap).lstrip())
    if next_cue := _FORWARD.search(after):
        after = after[: next_cue.start()]
    leading = _items(gap)
    if leading[-1][1].endswith(" ") and _ends_in_a_finding(leading[-1][1].rstrip()):
        if leading[-1][0].endswith("or"):
            return False  # that item closed the list
        gap = f"{gap.rstrip()}, "
        leading = _items(gap)
    items = _items(f"{gap}{'x' if _SEPARATOR.search(named) else named}{after}")
    if not all(_continues_list(items, index) for index in range(1, len(leading))):
        return False
    lead = _POINTS_TO.sub("", leading[-1][1])
    if kind in ("gone", "removed"):
        return not re.search(rf"\b(?:{_VERB}|after|following|since)\b", lead)
    return not (_QUALIFIES.search(lead) or _PRESUPPOSED.search(lead))


def _forward_cue(finding: str, before: str, named: str, after: str) -> str | None:
    """The kind of the nearest cue, if it governs the mention."""
    for cue in reversed(list(_FORWARD.finditer(before.rstrip()))):
        kind = str(cue.lastgroup)
        if kind == "idle" or (kind == "removed" and finding in ("pneumothorax", "effusion")):
            return None
        return kind if _reaches(kind, before[cue.end() :], named, after) else None
    return None


def _ends_in_denial(finding: str, item: str, subject: bool) -> bool:
    """Whether the item's predicate denies. With `subject`, it may name a finding first."""
    for cue in _BACKWARD.finditer(item):
        lead = item[: cue.start()]
        if cue["removed"] and finding not in ("device", "malposition"):
            continue
        if subject:
            return not re.search(rf"\b(?:{_VERB}|not|cannot|be|almost|{_ADVERB})\b", lead)
        return bool(_POSTMODIFIER.fullmatch(lead)) and not names_a_finding(lead)
    return False


def _denied_after(finding: str, lead: str, after: str) -> bool:
    """Whether the mention, alone or in a list, is the subject of "is absent" or the like."""
    (_, own), *others = _items(_REST_OF_NAME.sub("", after).replace("=", ":"))
    if _ends_in_denial(finding, own, subject=False):
        return True
    if not _POSTMODIFIER.fullmatch(own) or re.search(rf"\b(?:{_VERB})\b", lead):
        return False
    stands_alone = re.search(rf"\b(?:{_SIZE}|{_SIDE}|new)\b", lead + own) and "the" not in lead
    joined = False
    for count, (separator, item) in enumerate(others):
        if _BACKWARD.match(item.strip()):
            listed = not count or joined or (separator == ":" and not stands_alone)
            return listed and _ends_in_denial(finding, item.strip(), subject=False)
        if separator == ":" or (separator == "," and stands_alone):
            return False
        plural = separator.endswith("and") and not re.search(r"\b(?:is|was|has)\b", item)
        agrees = plural and (not stands_alone or bool(re.search(r"\b(?:are|were|have)\b", item)))
        joined = _is_or(separator) or agrees
        if _BACKWARD.search(item) or _HAS_VERB.search(item):
            return joined and _ends_in_denial(finding, item, subject=True)
    return False


def is_denied_before(before: str, named: str, after: str, later: str = "") -> bool:
    """Whether a cue in front denies any words at all. The arguments are those of `call_of`."""
    before, after = before[-REACH:], after[:REACH]
    is_denied = _forward_cue("", before, named, after) == "denial"
    return is_denied and call_of("", before, named, after, later) == "absent"


def call_of(finding: str, before: str, named: str, after: str, later: str = "") -> Call | None:
    """The call for the words `named`, or None if they are not about this film.

    `before` and `after` are the rest of their clause, and `later` the rest of the sentence.
    """
    if _REQUEST.match(before) or (finding == "device" and re.match(r"\W*any\b", before)):
        return None
    before, after, later = before[-REACH:], after[:REACH], later[:REACH]
    cue = None if _ANSWERS_YES.match(after) else _forward_cue(finding, before, named, after)
    if finding in CRITICAL_FINDINGS and not cue and _PAST.search(before):
        cue = None if _HAS_VERB.search(after) else "aside"
    if cue == "aside" and _STILL_THERE.search(after):
        cue = None
    denied = (
        cue not in (None, "aside")
        # The name itself can hold the cue, as in "the heart is not enlarged".
        or re.search(r"\b(?:no|not|without)\b(?! (?:\w+ )?change)", named)
        or _ANSWERS_NO.match(after)
        or _EXPLAINED.match(after)
        or _UNTICKED.search(before)
        or (not _AWAITED.search(before) and _denied_after(finding, _items(before)[-1][1], after))
    )
    if denied or cue:
        again = _RETRACTED.search(rest := after + later)
        if not again or names_a_finding(rest[: again.end()]):
            return "absent" if denied else None
    hedged = _HEDGE_BEFORE.search(before + named) or _HEDGE_AFTER.search(after)
    return "uncertain" if hedged else "present"
