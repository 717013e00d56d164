from cxrcap.drafting.forecast import Forecast
from cxrcap.language.findings import SCORED

HEART, LUNGS, AIR = "heart size is normal", "no consolidation", "no effusion or pneumothorax"


def test_a_forecast_passes_over_what_the_calls_or_earlier_sentences_rule_out():
    forecast = Forecast()
    forecast.learn([HEART, LUNGS, AIR])
    assert forecast.rest(SCORED, [], []) == [HEART, LUNGS, AIR]
    assert forecast.rest(SCORED.keys() - {"opacity"}, [], []) == [HEART, AIR]
    assert forecast.rest(SCORED, ["the heart is not enlarged"], []) == [LUNGS, AIR]
    assert forecast.rest(SCORED, [], [HEART, LUNGS, AIR]) == []
