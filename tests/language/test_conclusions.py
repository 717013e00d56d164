import pytest

from cxrcap.language.conclusions import joined, related_pairs, separated
from cxrcap.language.editing import follow_draft
from cxrcap.language.labeller import Mention
from cxrcap.language.open_items import NORMAL_SENTENCES
from cxrcap.language.wording import restate


@pytest.mark.parametrize(
    ("bare", "mention", "sentence"),
    [
        (
            "the heart is enlarged",
            Mention("cardiomegaly", "uncertain", "mild"),
            "the heart may be mildly enlarged",
        ),
        (
            "a pleural effusion is seen",
            Mention("effusion", "present", "small", "bilateral"),
            "there are small bilateral pleural effusions",
        ),
        (
            "scarring",
            Mention("scarring", side="bilateral", zone="apex"),
            "there is scarring at both lung apices",
        ),
    ],
)
def test_details_go_where_the_grammar_wants_them(bare, mention, sentence):
    assert restate(bare, mention) == sentence


def test_related_findings_share_a_sentence_that_comes_apart_again():
    parts = ["there is left-sided airspace disease", "there may be a small left pleural effusion"]
    whole = joined(*parts)
    assert whole == f"{parts[0]}, with a possible small left pleural effusion"
    assert separated(whole) == parts


def test_findings_on_opposite_sides_or_under_anothers_doubt_stay_apart():
    effusion = Mention("effusion", side="left")
    assert related_pairs([Mention("opacity", side="left"), effusion])
    assert not related_pairs([Mention("opacity", side="right"), effusion])
    assert not related_pairs([Mention("opacity", "uncertain", side="left"), effusion])


def test_a_new_finding_is_written_in_beside_the_readers_words_for_its_partner():
    old = {"findings": "There is airspace disease.", "impression": "Airspace disease."}
    new = {
        "findings": "There is airspace disease, with a left pleural effusion.",
        "impression": "Airspace disease with left pleural effusion.",
    }
    own = {"findings": "Dense consolidation.", "impression": "Pneumonia."}
    assert follow_draft(own, old, new, ["effusion"], NORMAL_SENTENCES) == {
        "findings": "Dense consolidation. There is a left pleural effusion.",
        "impression": "Left pleural effusion. Pneumonia.",
    }
