// What the reader must know about this study, and whether their text is safe.

import { $, fill, h, showDialog } from "./dom.js";
import { moment } from "./format.js";
import { measurementLabel } from "./geometry.js";
import { sectionsOf } from "./history.js";
import { isOfEarlierModel, isUndraftedChild, redraft } from "./redraft.js";

/** @import { ReportDocument } from "./document.js" */
/** @import { Study } from "./types.js" */

/** @typedef {{ text: string, danger?: boolean, label?: string, key?: string, act?: () => void }} Alert */

let drawn = "";

/** @param {ReportDocument} report */
function alertsOf(report) {
  const { study, draft, conflict, signed } = report;
  /** @type {Alert[]} */
  const alerts = (draft?.warnings ?? []).map((text) => ({ text }));
  /** @param {string} label */
  const asking = (label) => (report.isRedrafting ? { label: "Drafting…" } : { label, key: "Shift+N", act: () => redraft(report) });
  if (conflict) {
    const { author, created_at } = conflict.revisions[0];
    const did = conflict.status === "signed" ? "signed" : "changed";
    const text = `${author} ${did} this report at ${moment(created_at)}. Yours is not saved.`;
    alerts.unshift({ text, danger: true, label: "Compare", act: () => compare(report) });
  }
  if (!draft && !signed) {
    const waiting = study.films.some((film) => film.state === "queued");
    const text = waiting ? "The draft is on its way." : `No draft. ${study.films[0].reason}`;
    alerts.push({ text, danger: !waiting, ...(isUndraftedChild(report) && asking("Draft anyway")) });
  }
  if (isOfEarlierModel(report) && !signed) {
    alerts.push({ text: "An earlier model made this draft.", ...asking("Redraft") });
  }
  if (study.films.some((film) => film.state === "spare")) {
    alerts.push({ text: "This study has more frontal films. The draft covers only the first." });
  }
  if (signed && study.films.some((film) => film.is_late)) {
    alerts.push({ text: "A film was added to this study after it was signed.", danger: true });
  }
  return alerts;
}

/** @param {ReportDocument} report */
async function compare(report) {
  const { conflict } = report;
  if (!conflict) return;
  const signed = conflict.status === "signed";
  /** @param {string} title @param {Pick<Study, "sections" | "measurements">} version */
  const column = (title, { sections, measurements }) =>
    h("div", {}, h("h2", {}, title), sectionsOf(sections), h("p", {}, measurements.map(measurementLabel).join(", ")));
  const answer = await showDialog(
    "Two versions of this report",
    [
      h("div", { class: "columns" }, column("Theirs", conflict), column("Yours", report)),
      !signed && h("p", { class: "hint" }, "Both versions stay in the history."),
    ],
    [
      h("button", { class: "primary", value: "mine" }, signed ? "Move mine to an addendum" : "Keep mine"),
      h("button", { value: "theirs" }, signed ? "Discard mine" : "Take theirs"),
      h("button", {}, "Decide later"),
    ],
  );
  if (answer) await report.resolveConflict(answer === "mine");
}

/** @param {ReportDocument} report */
function saveStateOf(report) {
  if (report.conflict) return ["danger", "Conflict: not saved"];
  if (report.dirty && report.problem) return ["danger", `Not saved. ${report.problem}`];
  if (report.sentSignature && !report.isSignedHere) return ["busy", "Signature not confirmed yet"];
  if (report.rewriting) return ["busy", "Rewriting…"];
  if (report.dirty) return ["busy", "Saving…"];
  if (report.isReadOnly) return ["safe", report.addendum ? "Addendum not signed" : "Signed"];
  return ["safe", report.base ? "Saved · unsigned" : "Unsigned"];
}

/** @param {ReportDocument} report */
export function showAlerts(report) {
  const [tone, text] = saveStateOf(report);
  Object.assign(fill($("#save-state"), text), { title: text }).dataset.tone = tone;
  const alerts = alertsOf(report);
  const state = JSON.stringify([report.uid, alerts]);
  if (state === drawn) return;
  drawn = state;
  /** @param {Alert} alert */
  const draw = ({ text, danger, label, key, act }) =>
    h("p", { class: danger && "danger" }, text, label && h("button", { onclick: act, disabled: !act }, label, key && h("kbd", {}, key)));
  fill($("#alerts"), alerts.map(draw));
}
