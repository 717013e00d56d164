from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrcap.language.findings import DETAILS, FINDINGS
from cxrcap.language.labeller import Mention
from cxrcap.language.text import split_sentences, to_words
from train.edits.redaction import claimed_in, keep_words, restated, without_identifiers

from ..language.sentence_sets import FOLDER, read_set

REPORTS = [text for path in sorted(FOLDER.iterdir()) for text, _ in read_set(path)]
REPORTS += ["The lungs are otherwise clear.", "The heart is normal.", "No acute disease."]


def words_in(text):
    return {word for sentence in split_sentences(text) for word in to_words(sentence)}


@pytest.mark.parametrize(
    ("text", "names", "expected"),
    [
        ("Pneumothorax was ruled out.", "", "no pneumothorax."),
        ("The effusion is gone.", "", "no pleural effusion."),
        ("There may be a left effusion.", "May^Ann", "possible left pleural effusion."),
        ("Dr Quibble saw a left effusion.", "", "xxxx xxxx xxxx a left effusion."),
    ],
)
def test_a_sentence_is_restated_only_if_masking_would_change_it(text, names, expected):
    vocabulary = {"there", "may", "be", "a", "the", "is", "pleural", "effusion", "pneumothorax"}
    kept = without_identifiers(text, vocabulary, names)
    assert kept.replace(" xxxx.", ".") == expected


def test_a_restatement_that_the_model_cannot_write_is_marked():
    assert keep_words("Free air is excluded.", {"no"}) == "no free air xxxx."
    assert keep_words("Free air is excluded.", {"no", "free", "air"}) == "no free air."


@pytest.mark.parametrize("finding", FINDINGS)
def test_every_mention_can_be_restated(finding):
    details = product(*([None, *names] for names in DETAILS.values()))
    mentions = [Mention(finding, call, *d) for d in details for call in ("present", "uncertain")]
    for mention in [Mention(finding, "absent"), *mentions]:
        assert claimed_in(restated(mention)) == {mention}
        assert claimed_in(f"{restated(mention)} xxxx") == {mention}


@settings(max_examples=300)
@given(st.lists(st.sampled_from(REPORTS) | st.text(max_size=20), max_size=4), st.data())
def test_redaction_never_changes_a_claim(parts, data):
    text = data.draw(st.sampled_from([" ", "\n", ", "])).join(parts)
    known = {word for word in sorted(words_in(text)) if data.draw(st.booleans())}
    names = " ".join(word for word in sorted(words_in(text)) if data.draw(st.booleans()))
    exported = without_identifiers(text, known, names)
    for kept in (keep_words(text, known), exported, keep_words(exported, known)):
        assert claimed_in(kept) == claimed_in(text)
    own_words = words_in(". ".join(map(restated, claimed_in(text))))
    assert words_in(keep_words(text, known)) <= known | own_words | {"xxxx", *".,;:"}
