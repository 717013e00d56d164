// Connects the page's parts and decides which study is on screen.

import { erase, isLeaving, showAuditOf } from "./access.js";
import { showAlerts } from "./alerts.js";
import { ApiError, get, hasStatus, levelsOf } from "./api.js";
import * as connections from "./connections.js";
import { discard, events, forgetAllBut, openDocument, holdsUnsavedText, resumeSaving } from "./document.js";
import { $, closeDialogs, fill, focusIsIn, isDemo, root, toast } from "./dom.js";
import { fieldOf, showText, stepWord } from "./editor.js";
import * as findings from "./findings.js";
import { messageOf } from "./format.js";
import { showHistory } from "./history.js";
import { showInsights } from "./insights.js";
import { LEFT_TO_BROWSER, bindKeys, showHelp } from "./keys.js";
import { showMacros } from "./macros.js";
import * as measured from "./measured.js";
import { showOffer, toggleOffers } from "./offers.js";
import * as openItems from "./open_items.js";
import { recommend, showRecommendations } from "./recommendations.js";
import { redraft } from "./redraft.js";
import { showSigning, signAddendum, signReport } from "./signing.js";
import { acceptUploads, showProgress } from "./uploads.js";
import * as viewing from "./viewing.js";
import { Worklist } from "./worklist.js";

/** @import { ReportDocument } from "./document.js" */
/** @import { Shortcuts } from "./keys.js" */
/** @import { Section, Study, WorklistReply } from "./types.js" */

const POLL_MS = { awaited: 80, drafting: 250, idle: 3000 };
// A press this soon after the last, with nothing done between, was meant for the study before.
const SECOND_PRESS_MS = 1200;

/** @type {ReportDocument | null} */
let current = null;
/** @type {Study | null} */
let viewed = null;
/** @type {string | null | undefined} */
let wanted = null;
let signing = false;
/** @type {{ report: ReportDocument | null, at: number } | null} */
let afterSigning = null; // the study that a signature opened, and when the reader last pressed Sign
let pollTimer = 0;
let prefetched = "";

const PARTS = [
  viewing.showMeasurements,
  findings.showFindings,
  openItems.showOpenItems,
  measured.showMeasured,
  showRecommendations,
  showText,
  showOffer,
  showSigning,
  showAlerts,
  connections.showDelivery,
];

const worklist = new Worklist({ onOpen: open, onUpdate });

/** Film, text and overlay change in one step, so that no two studies ever share the screen. */
function draw() {
  const isEmpty = !Object.keys(worklist.listing.counts).length;
  root.dataset.state = current ? "reading" : isEmpty ? "empty" : "idle";
  root.dataset.study = current?.uid ?? "";
  if (viewed !== (current?.study ?? null)) {
    viewed = current?.study ?? null;
    viewing.showStudy(viewed);
  }
  if (!current) return;
  for (const show of PARTS) show(current);
}

/** @param {string | null | undefined} uid */
async function open(uid) {
  wanted = uid;
  current?.save();
  const report = uid ? await openDocument(uid) : null;
  if (wanted !== uid) return;
  current = report;
  fill($("#missing"));
  showWorklist(false);
  forgetAllBut(current);
  history.replaceState(null, "", uid ? `#${uid}` : location.pathname);
  worklist.mark(uid ?? null);
  draw();
  prefetch();
}

/** The study in the address, or none: another patient must never stand in for it. */
async function openLink() {
  const uid = location.hash.slice(1).toLowerCase();
  if (uid === (current?.uid ?? "")) return;
  closeDialogs();
  const isId = /^[0-9a-f]{32}$/.test(uid);
  /** @type {unknown} */
  const fault = isId ? await open(uid).catch((error) => error) : new ApiError("This is no study's id.", 404);
  if (!fault) return;
  await open(null);
  const gone = "The study in this link is not here. It may have been erased.";
  if (uid) fill($("#missing"), hasStatus(fault, 404) ? gone : `The study in this link cannot be opened. ${messageOf(fault)}`);
}

/**
 * On a narrow screen the worklist slides over the study.
 * @param {boolean} shown
 */
function showWorklist(shown) {
  root.classList.toggle("listing", shown);
  $("#show-worklist").setAttribute("aria-expanded", String(shown));
}

function prefetch() {
  const uids = [...new Set([worklist.next, worklist.neighbour(1)])].filter(Boolean);
  if (!current || String(uids) === prefetched) return;
  prefetched = String(uids);
  for (const uid of uids) {
    /** @type {Promise<Study>} */
    const reply = get(`/studies/${uid}?ahead=true`);
    reply.then((study) => levelsOf(study.films[0])).catch(() => {}); // opening the study will say what is wrong
  }
}

const isDrafting = () => current?.study.films.some((film) => film.state === "queued");

/** @param {WorklistReply} reply */
function onUpdate({ counts, connections: summary }) {
  connections.showConnectionSummary(summary);
  showProgress(counts.queued ?? 0);
  draw();
  prefetch();
  if (isDrafting() && counts.queued && counts.queued <= 2) pollAfter(POLL_MS.awaited);
  else pollAfter(counts.queued || isDrafting() ? POLL_MS.drafting : POLL_MS.idle);
}

/** @param {number} delay */
function pollAfter(delay) {
  clearTimeout(pollTimer);
  pollTimer = setTimeout(poll, delay);
}

async function poll() {
  const report = current;
  try {
    await report?.refresh().catch((error) => (hasStatus(error, 404) ? drop(report.uid) : Promise.reject(error)));
    await Promise.all([worklist.refresh(), viewing.closeErased()]);
  } catch {
    pollAfter(POLL_MS.idle); // the save state tells the reader if their text is at risk
  }
}

/** @param {string} uid */
async function drop(uid, message = isDemo ? "This worklist has expired." : "This study has been erased.") {
  discard(uid);
  toast(message);
  if (current?.uid === uid) {
    closeDialogs();
    await open(null);
  }
  await worklist.refresh();
}

/** @param {ReportDocument} report */
async function openHistory(report) {
  const choice = await showHistory(report);
  if (choice === "audit") await showAuditOf(report);
  if (choice === "erase" && (await erase(report))) await drop(report.uid, "Erased.");
}

/** @param {ReportDocument} report */
async function sign(report) {
  if (signing) return;
  if (afterSigning?.report === report && performance.now() - afterSigning.at < SECOND_PRESS_MS) {
    afterSigning.at = performance.now();
    return toast(`Not signed. This is the next study: ${report.study.name}.`);
  }
  signing = true;
  try {
    if (report.signed) {
      await signAddendum(report).finally(() => openDocument(report.uid));
    } else if (await signReport(report)) {
      toast(`Signed: ${report.study.name}`);
      if (!worklist.next) await worklist.refresh();
      await open(current === report ? worklist.next : current?.uid);
      afterSigning = { report: current, at: performance.now() };
      worklist.refresh();
    }
  } finally {
    signing = false;
  }
}

/** @param {ReportDocument} report */
async function copyText(report) {
  await navigator.clipboard.writeText(await (await connections.exported(report, "text")).text());
  toast("Copied.");
}

/**
 * An action on the open report, which does nothing while there is none.
 * @param {(report: ReportDocument) => unknown} action
 */
const withReport = (action) => () => current && action(current);

/**
 * What leaves the page is what is on screen.
 * @param {(report: ReportDocument) => Promise<void>} action
 */
const exporting = (action) =>
  withReport(async (report) => {
    await report.requireSameOnServer();
    await action(report);
  });

/** @param {(index: number) => unknown} action */
const reading = (action) => (/** @type {number} */ index) => current && action(index);

/** @param {number} index */
const step = (index) => (index % 2 ? -1 : 1);

/** @param {Section} name */
const focusField = (name) => (current?.signed ? $("#addendum") : fieldOf(name)).focus();
const isInReport = () => !focusIsIn("#context textarea, #addendum");

/** @param {boolean} yes */
const answerSuggestion = (yes) => (yes ? openItems.writeSuggestion() : openItems.dismissSuggestion());

/** @param {boolean} yes */
const answerChosen = (yes) => {
  if (!findings.chosenFinding()) return answerSuggestion(yes);
  return yes ? findings.accept() : findings.reject();
};
const writeImpression = withReport((report) => report.writeImpression());
const applyNormalTemplate = withReport((report) => report.applyNormalTemplate());

function focusSearch() {
  showWorklist(true);
  $("#search").focus();
}

function leaveText() {
  showWorklist(false);
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
}

/** @type {Shortcuts} */
const shortcuts = {
  Worklist: [
    [["J", "K", "Alt+↓", "Alt+↑"], "Next, previous study", (index) => worklist.step(step(index))],
    [["/"], "Search", focusSearch],
    [["?"], "This sheet", () => showHelp(shortcuts)],
  ],
  Report: [
    [["Ctrl+Enter"], "Sign and next", withReport(sign)],
    [["F", "E"], "Edit Findings, Impression", reading((i) => focusField(i ? "impression" : "findings"))],
    [["Esc"], "Leave the text", leaveText],
    [["Alt+A", "Alt+X"], "Write in, dismiss the suggestion", reading((i) => answerSuggestion(!i))],
    [["Alt+O"], "Close all open items as normal", reading(openItems.closeAll)],
    [["N"], "Close the chosen open item, or all", reading(openItems.closeChosenOrAll)],
    [["Alt+N"], "Normal template", applyNormalTemplate],
    [["Alt+I"], "Write the Impression from Findings", writeImpression],
    [["→", "Ctrl+→", "Tab"], "Take a word of the grey text, or all of it"],
    [["Alt+G"], "Grey text on or off", toggleOffers],
    [["Alt+R", "Alt+M"], "Write in the ratio, the last length", reading((i) => (i ? measured.writeLength() : measured.writeRatio()))],
    [["Alt+U"], "Add the offered recommendation", reading(() => recommend())],
    [["Shift+N"], "New draft: a child's film, or by the model in use", withReport((report) => redraft(report))],
    [["Ctrl+Z"], "Undo typing, a rewrite or a measurement", () => (isInReport() && current?.undo()) || LEFT_TO_BROWSER],
    [["Alt+C"], "Copy as text", exporting(copyText)],
    [[".name"], "Then a space: insert a macro"],
    [["Tab", "Enter"], "Next [field] of a macro, keep its words"],
  ],
  Findings: [
    [["↓", "↑"], "Choose a finding", reading((index) => findings.stepFinding(step(index)))],
    [["A"], "Accept or add; with none chosen, write in the suggestion", reading(() => answerChosen(true))],
    [["X"], "Reject; with none chosen, dismiss the suggestion", reading(() => answerChosen(false))],
    [["U"], "Back to the model's call", reading(findings.undo)],
    [
      ["Shift+R", "Shift+L", "Shift+B"],
      "Right, left, bilateral",
      reading((index) => findings.setSide(findings.SIDES[index])),
    ],
    [["Z", "Shift+Z"], "Next, previous zone", reading((index) => findings.stepDetail("zone", step(index)))],
    [["D", "Shift+D"], "Next, previous degree", reading((index) => findings.stepDetail("severity", step(index)))],
    [["→", "←"], "Each word's attention", reading((index) => stepWord(step(index)))],
  ],
  Viewer: [
    [["W", "H", "M", "C"], "Window, pan, ruler, CTR", (index) => viewing.chooseTool(viewing.TOOLS[index])],
    [["+", "-", "="], "Zoom (or the wheel)", (index) => viewing.zoomBy(1.25 ** step(index))],
    [["Right drag"], "Pan with any tool"],
    [["I", "R"], "Invert, reset", (index) => (index ? viewing.reset() : viewing.invert())],
    [["O"], "Hide or show overlays", viewing.toggleOverlays],
    [["Shift+O"], "Hide or show outlines and the ratio's lines", viewing.toggleAnatomy],
    [["T", "V"], "Turn, flip", (index) => (index ? viewing.flip() : viewing.turn())],
    [["Delete", "Backspace"], "Remove the last measurement", reading(() => measured.remove())],
    [["L", "P"], "Lateral, prior", reading((i) => (i ? viewing.togglePrior() : viewing.toggleLateral()))],
    [["Shift+P"], "Patient and priors", reading(viewing.openPatient)],
    [["S"], "Switch pane, when comparing", viewing.switchPane],
    [["1", "2", "3", "4", "5"], "Similar signed cases", reading(viewing.toggleSimilar)],
  ],
};

bindKeys(shortcuts);
$("#sign").onclick = withReport(sign);
$("#write-impression").onclick = writeImpression;
$("#normal").onclick = applyNormalTemplate;
$("#show-worklist").onclick = () => showWorklist(!root.classList.contains("listing"));
$("#copy").onclick = exporting(copyText);
$("#pdf").onclick = exporting((report) => connections.download(report, "pdf"));
$("#export").onclick = exporting(connections.showExports);
$("#show-connections").onclick = connections.showConnections;
$("#show-history").onclick = withReport(openHistory);
$("#show-macros").onclick = showMacros;
$("#show-insights").onclick = showInsights;
$("#show-help").onclick = () => showHelp(shortcuts);

events.addEventListener("change", (event) => {
  const report = /** @type {CustomEvent<ReportDocument>} */ (event).detail;
  if (report === current) draw();
  if (report === afterSigning?.report && report.dirty) afterSigning = null;
  worklist.draw();
});
events.addEventListener("gone", (event) => drop(/** @type {CustomEvent<string>} */ (event).detail));
events.addEventListener("saved", () => pollAfter(POLL_MS.drafting));
addEventListener("hashchange", openLink);
addEventListener("study-changed", () => pollAfter(0));
document.addEventListener("visibilitychange", () => document.hidden || pollAfter(0));
addEventListener("unhandledrejection", (event) => {
  toast(event.reason?.message ?? String(event.reason));
  if (event.reason instanceof ApiError) event.preventDefault(); // the reader has been told; it is no bug
});
addEventListener("beforeunload", (event) => {
  if (holdsUnsavedText() && !isLeaving()) event.preventDefault();
});
acceptUploads(async (uid, isAlone) => {
  // An upload never takes the screen from a reader who has moved on to typing.
  if (!wanted || (isAlone && !focusIsIn("textarea"))) await open(uid);
  pollAfter(0);
});

await resumeSaving();
await worklist.refresh();
await (location.hash.length > 1 ? openLink() : open(worklist.next));
root.dataset.ready = "true";
