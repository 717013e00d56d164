from cxrcap.drafting.lookahead import Lookahead
from cxrcap.language.findings import SCORED

HEART, LUNGS, AIR = "heart size is normal", "no consolidation", "no effusion or pneumothorax"


def test_the_lookahead_skips_what_the_calls_or_earlier_sentences_rule_out():
    lookahead = Lookahead()
    lookahead.learn([HEART, LUNGS, AIR])
    assert lookahead.rest(SCORED, [], []) == [HEART, LUNGS, AIR]
    assert lookahead.rest(SCORED.keys() - {"opacity"}, [], []) == [HEART, AIR]
    assert lookahead.rest(SCORED, ["the heart is not enlarged"], []) == [LUNGS, AIR]
    assert lookahead.rest(SCORED, [], [HEART, LUNGS, AIR]) == []
