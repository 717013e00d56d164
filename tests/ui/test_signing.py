from playwright.sync_api import expect
from pypdf import PdfReader

from cxrcap.store.studies import open_study

from ..store.helpers import sign
from .conftest import in_both_browsers


def test_checks_come_before_the_signature(new_study, read, store):
    page = read(uid := new_study())
    page.fill("#edit-impression", "")
    page.keyboard.press("Control+Enter")
    expect(page.locator("dialog")).to_contain_text("Impression is empty")
    expect(page.get_by_role("button", name="Confirm and sign")).to_have_count(0)
    page.keyboard.press("Escape")

    page.fill("#edit-findings", "Stable left effusion. No pneumothorax.")
    page.fill("#edit-impression", "Right effusion. Cardiomegaly.")
    expect(page.locator("#checks")).to_contain_text("Left or right?")
    page.keyboard.press("Control+Enter")
    for words in ("Findings does not", "no prior", "report omits it", "says nothing of"):
        expect(page.locator("dialog")).to_contain_text(words)
    assert open_study(store, uid).status == "editing"
    page.get_by_role("button", name="Confirm and sign").click()
    expect(page.locator("#toast")).to_contain_text("Signed")
    assert any("Left or right?" in one for one in open_study(store, uid).revisions[0].confirmed)


@in_both_browsers
def test_a_critical_finding_asks_who_was_told(new_study, read, store):
    page = read(uid := new_study())
    page.fill("#edit-impression", "Tension pneumothorax.")
    page.keyboard.press("Control+Enter")
    page.get_by_role("button", name="Confirm and sign").click()
    expect(page.locator("dialog")).to_contain_text("Critical finding: pneumothorax")
    page.get_by_label("Who was told").fill("Ward doctor")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("Signed")
    (signature,) = open_study(store, uid).revisions
    assert signature.author == "Reader One"
    assert (signature.communication.who, signature.communication.how) == (
        "Ward doctor",
        "Telephone",
    )


def test_a_signed_report_is_read_only_with_addenda_and_history(new_study, read, store):
    sign(store, uid := new_study(), impression="As signed.")
    page = read(uid)
    expect(page.locator("#edit-impression")).not_to_be_editable()
    page.fill("#addendum", "A second thought.")
    page.reload()
    expect(page.locator("#addendum")).to_have_value("A second thought.")
    page.click("#sign")
    expect(page.locator("#signatures")).to_contain_text("Addendum by Reader One")
    expect(page.locator("#addendum")).to_be_empty()
    page.click("#show-history")
    for words in ("A second thought.", "As signed.", "Draft by model"):
        expect(page.locator("dialog")).to_contain_text(words)


def test_unsigned_exports_are_marked_as_drafts(new_study, read):
    page = read(new_study())
    page.fill("#edit-impression", "Just typed.")
    page.click("#copy")
    expect(page.locator("#toast")).to_have_text("Copied.")
    with page.expect_download() as download:
        page.click("#pdf")
    pdf = PdfReader(download.value.path()).pages[0].extract_text()
    for text in (page.evaluate("navigator.clipboard.readText()"), pdf):
        assert "DRAFT - NOT SIGNED" in text
        assert "Just typed." in text


def test_insights(new_study, read, store, engine):
    sign(store, uid := new_study(), findings="A pacemaker.", impression="Pacemaker.")
    page = read(uid)
    verdicts = {"refusals": "steady", "effusion": "higher", "edema": "steady"}
    figures = {"calibrated": 0.1, "recent": 0.3, "studies": 200}
    measures = [{"name": name, "verdict": said, **figures} for name, said in verdicts.items()]
    drift = {"model": engine.version, "calibrated_at": "2026-03-01", "measures": measures}
    page.route("**/drift", lambda route: route.fulfill(json=drift))
    page.click("#show-insights")
    expect(page.locator("dialog")).to_contain_text(f"Model {engine.version}")
    expect(page.locator("dialog")).to_contain_text("signed unchanged")
    expect(page.locator("dialog [data-measure]")).to_contain_text(["Steady", "Higher"])
    expect(page.locator("dialog p.drifted")).to_contain_text("more than chance")
    assert page.locator("dialog i.false").evaluate_all(
        "bars => bars.some(bar => bar.offsetWidth > 0)"
    )
