"""The words and phrases with which a report says that all is well, or that something is old.

They are in lower case, with abbreviations expanded.
"""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ANATOMY = _words(
    """abdomen abdominal acromioclavicular aeration airway airways alignment angle angles aorta
    aortic apex apical apices arch arteries artery basal base bases basilar biapical bibasal
    bibasilar bilateral bilaterally bodies body bone bones bony border borders both breast breasts
    bronchi bronchovascular caliber cardiac cardio cardiomediastinal cardiopulmonary cardiothoracic
    central cervical chest clavicle clavicles configuration contour contours costophrenic descending
    diaphragm diaphragms disc distribution dorsal elements extrathoracic field fields heart height
    heights hemidiaphragm hemidiaphragms hemithorax hila hilar hilum inferior interstitial
    intrathoracic joint joints knob left lingula lingular lobe lobes lower lumbar lung lungs
    markings mediastinal mediastinum mid middle midlower midlung midthoracic musculoskeletal osseous
    osseus outline parenchyma parenchymal perihilar pleura pleural pulmonary ratio recesses region
    regions rib ribs right shape shoulder shoulders sided silhouette silhouettes size sized skeletal
    skeleton soft space spaces spinal spine structure structures sulci sulcus superior surfaces
    thoracic thoracolumbar thorax tissue tissues trachea tracheal upper vascular vascularity
    vasculature vasculatures vertebra vertebrae vertebral vessels volume volumes wall zone zones"""
)
PLAIN = _words(
    """a about additionally again age all allowing along also an and any appear appearance appearing
    appears are as at be been but by compared considering demonstrate demonstrated demonstrates
    differences does either essentially evaluation evidence evident expected factors for from
    generally given grossly has have however identified imaged in incidental incidentally included
    interval is it limit limits look looks maintained near no not note noted now of on or otherwise
    overall patient portions position present previous previously prior radiographic
    radiographically range redemonstrated redemonstration relatively remain remainder remaining
    remains reveal reveals s seem seems seen show showed shows similar since specifically technical
    that the their there these this throughout to top visible visualized was were which with within
    without xxxx"""
)
NORMAL = _words(
    """adequately aerated clear expanded free inflated intact midline negative normal normally
    preserved satisfactory sharp stable symmetric symmetrical unchanged unremarkable well"""
)
TECHNIQUE = _words(
    """anteroposterior available comparison consists dated erect exam examination examinations exams
    film films frontal image images lateral lordotic none oblique obtained one portable
    posteroanterior projection provided radiograph radiographs ray review reviewed shielded single
    studies study submitted supine technique three two upright view views x"""
)
# What may describe an incidental or chronic finding without making it any more than that.
HARMLESS = _words(
    """anterior anteriorly appreciated area areas ascending aspect associated axillary bandlike
    benign borderline bridging calcific calcification calcifications calcified causing centrilobular
    change changes chronic chronically clavicular compatible consistent convex crowding densely
    dextro dextroconvex diffuse disease distal endplate few findings flattened flattening flowing
    formation formations glenohumeral healed hiatal hiatus humeral humerus incompletely indicate
    infection infrahilar involving leftward level levels levo likely linear lymph marginal may
    medial mild mildly minimal minimally minor moderate moderately most multilevel multiple neck
    node nodes old over overlie overlies overlying parahilar paratracheal partially partly perhaps
    peripheral peritracheal persistent persistently platelike positional possibly posterior
    posteriorly posterolateral probable probably process projecting proximal reflect related remote
    represent representing represents residuals resultant rightward round rounded scattered
    scoliotic secondary segment sequela sequelae several shaped slight slightly small some somewhat
    strandy streaky subcarinal subsegmental suggest suggesting suggestive suggests suprahilar t thin
    tiny underlying"""
)
# These too, where the finding is a granuloma, wear of the spine or a hiatal hernia.
HARMLESS_DEGREES = _words(
    "advanced exaggerated extensive large marked numerous prominent severe significant"
)

_LIST = r"(?:(?:\d+(?:st|nd|rd|th)|and|{}),? )*"
_BONE = (
    r"left|right|sided|bilateral|lateral|anterior|posterior|posterolateral|distal|mid|upper|lower"
    r"|ribs?|clavicle|clavicular|humeral|humerus|healed|appearing|contour"
)
# Things that were there long before this film, or lie outside the patient.
OLD_THINGS = re.compile(
    "|".join(
        rf"\b(?:{pattern})\b"
        for pattern in (
            r"(?:(?:post-?)?(?:surgical|operative)|cholecystectomy|bypass) (?:clips?|changes?)",
            r"clips?|sutures?(?: material)?|(?:median |midline )?sternotomy(?: wires)?",
            r"cholecystectomy|mastectomy|lumpectomy|status post|post-?(?:surgical|operative)",
            r"coronary (?:artery )?(?:bypass(?: graft\w*)?|(?:vascular )?stents?)",
            r"(?:cervical |spine |spinal )+(?:fusion|surgery)(?: hardware)?",
            r"(?:(?:aortic|mitral|cardiac) )?valve (?:replacement|prosthesis)",
            r"(?:shoulder|humerus|humeral) (?:arthroplasty|prosthesis|replacement)",
            r"breast (?:implants?|prosthes[ei]s)|nipple (?:rings?|piercings?|shadows?)",
            r"(?:prominent )?(?:left |right )?(?:epi|peri|epiperi)cardial fat(?: pads?)?",
            r"(?:accessory )?azygos (?:fissure|lobe)|pectus(?: excavatum)?(?: deformity)?",
            r"costochondral calcifications?|diffuse idiopathic skeletal hyperostosis",
            r"calcifications? (?:is |are )?(?:seen |noted )?(?:of|in|within) the(?: thoracic)?"
            r" aort\w+|calcific aorta",
            r"(?:overlying|external) (?:cardiac |electrocardiogra\w+ )?(?:monitor(?:ing)? )?leads",
            r"(?:patient is (?:\w+ly )?rotated|patient rotation|rotated position)",
            rf"(?:old|healed|remote|chronic),? {_LIST.format(_BONE)}(?:fractures?|deformit\w+)",
            r"(?:nodular |calcifi\w+ )+densit\w+(?=.*\bgranulom)",
        )
    )
)
# Where only an operation's traces lie.
OPERATION_SITES = re.compile(r"\b(?:quadrant|axill\w+|epigastri\w+|midabdomen|thoracic inlet)\b")
# Words that are ordinary only just here.
IDIOMS = re.compile(
    r"(?<=\bno acute),|(?<=heart) shadow|(?<=cardiac) shadow|(?<=vascular) pattern"
    r"|engorgement(?= (?:appears?|is|are) (?:within|normal))"
    r"|\blimited(?= (?:bone )?evaluation (?:reveals|of).*(?:intact|no acute))"
    r"|\blow(?= normal)|(?<=thoracolumbar) junction|\bpleural-(?=parenchymal scar)"
    r"|\bincreased(?: anteroposterior| retrosternal| chest| clear)+ (?:diameter|space|airspace)"
    r"(?: of the (?:chest|thorax))?"
)
# Ways to call a part normal that hold a negation.
NOT_WRONG = re.compile(r"\bnot (?:enlarged|remarkable|widened|dilated)\b")
# A central line that ends where it should, or a pacemaker, and the words for their parts.
WELL_PLACED = re.compile(
    r"(?:catheter|line|port\b|\btip\b).*(?:superior vena cava|cavo-?atrial|caval atrial)"
    r"|^(?!.*\b(?:leads?|tips?|electrodes?)\b).*(?:pacemaker|defibrillator|generator)"
)
LINE_WORDS = _words(
    """atrial catheter cava caval cavoatrial chamber defibrillator dialysis dual ends extremity
    generator high inserted internal jugular junction line low lumen mediport pacemaker peripherally
    port projects subclavian terminates terminating tip tunneled vena venous"""
)
# The parts that "no acute cardiopulmonary abnormality" does not speak for.
ELSEWHERE = re.compile(
    r"\b(?:ribs?|spine|spinal|vertebra\w*|clavic\w+|shoulders?|humer\w+|scapula\w*|bon(?:es?|y)"
    r"|osseous|lumbar|thoracolumbar|\w*scoliosis|kyphosis|abdom\w+|quadrant|colon|bowel|renal"
    r"|splenic|breasts?|soft tissues?)\b"
)
HEART_OR_LUNGS = re.compile(
    r"lung|pulmon|pleur|cardi|heart|mediast|aort|trach|bronch|lob[ea]|lingul|diaphragm|phrenic"
    r"|emphysem|pneum|lucen|opaci|densit|cavit|shadow|lesion|abscess|paraspinal|paravertebral"
    r"|thorax|\b(?:hil(?:a|ar|um)|ap(?:ex|ical|ices)|bas\w+|zones?|chest|air|gas|tubes?|lines?"
    r"|catheters?|tips?|overl\w+|project\w+|behind|flail)\b"
)
