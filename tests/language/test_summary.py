import pytest

from cxrcap.language.abnormal import Weight, weight_of
from cxrcap.language.summary import statements, wordings


@pytest.mark.parametrize(
    "sentence",
    [
        "A thick-walled cavity in the left upper lobe, suspicious for tuberculosis.",
        "The trachea is deviated to the right.",
        "The heart is on the right and normal in size.",
        "The stomach is in the chest.",
        "The mediastinum is widened.",
        "The mediastinal contour is not normal.",
        "The right heart border is not seen, heart size normal.",
        "The left breast shadow is absent.",
        "No lung markings at the right apex.",
        "No change in the lytic lesion of the sixth rib.",
        "No effusion, but a destructive rib lesion.",
        "Lungs are clear, hila are bulky.",
        "The aorta is dilated.",
        "Tortuous aorta with an aneurysm of the arch.",
        "A calcified granuloma and enlarged hilar lymph nodes.",
        "Degenerative changes and diffuse interstitial disease.",
        "Old rib fractures and a new clavicle fracture.",
        "Acute fracture of the left fifth rib.",
        "Pulmonary fibrosis has progressed.",
        "Surgical clips and a PICC.",
        "Recommend CT.",
        "Heart size normal, with a shadow in the right upper zone.",
        "Pulmonary vascular engorgement, heart size normal.",
        "Old rib fractures, left clavicle fracture.",
        "A calcified cavitating nodule.",
    ],
)
def test_what_is_not_known_to_be_harmless_counts(sentence):
    assert weight_of(sentence) >= Weight.UNKNOWN


@pytest.mark.parametrize(
    ("sentence", "weight"),
    [
        ("PA and lateral views were obtained.", Weight.NORMAL),
        ("Both hila and the trachea look normal.", Weight.NORMAL),
        ("No cavity, adenopathy or lytic lesion.", Weight.NORMAL),
        ("Heart: normal. Lungs: clear. Pleura: no effusion.", Weight.NORMAL),
        ("Mild degenerative change in the lower thoracic spine.", Weight.INCIDENTAL),
        ("A 4 mm calcified granuloma at the right base.", Weight.INCIDENTAL),
        ("Heart moderately enlarged.", Weight.CHRONIC),
        ("Trace left effusion.", Weight.ACUTE),
        ("Free air under the right hemidiaphragm.", Weight.CRITICAL),
    ],
)
def test_the_weight_of_a_sentence(sentence, weight):
    assert weight_of(sentence) == weight


@pytest.mark.parametrize(
    ("sentence", "short"),
    [
        ("The heart is moderately enlarged.", "Moderate cardiomegaly."),
        ("There is a 1.5 cm nodule in the RUL", "1.5 cm nodule in the RUL."),
        ("Heart size is normal, but a large hiatal hernia is seen.", "Large hiatal hernia."),
        ("There may be a trace left effusion.", "There may be a trace left effusion."),
    ],
)
def test_a_shorter_wording_says_the_same(sentence, short):
    assert min(wordings(sentence), key=len) == short


def test_a_sentence_stays_with_what_it_refers_to():
    text = "1. A mass of approx. 3 cm. It abuts the hilum.\n2. No effusion."
    assert statements(text) == [
        ["A mass of approx. 3 cm.", "It abuts the hilum."],
        ["No effusion."],
    ]
