// A report's revisions.

import { get, setup } from "./api.js";
import { h, isDemo, showDialog } from "./dom.js";
import { SECTIONS, capitalised, moment } from "./format.js";
import { measurementLabel } from "./geometry.js";

/** @import { ReportDocument } from "./document.js" */
/** @import { DraftText, ReportHistory, Revision, SomeSections } from "./types.js" */

/** @param {SomeSections} sections */
export const sectionsOf = (sections) =>
  [...SECTIONS, /** @type {const} */ ("addendum")]
    .filter((name) => sections[name])
    .map((name) => h("p", { class: "section" }, h("b", {}, `${capitalised(name)}: `), sections[name]));

/**
 * Who was told of a critical finding, in the reader's own time, or that it was not critical.
 * @param {Revision} revision
 */
export function criticalRecordOf({ communication: told, not_critical }) {
  if (!told.who) return not_critical.length > 0 && `Answered as not critical: ${not_critical.join(", ")}.`;
  const iso = told.when.replace(/^(\S+) (\S+) UTC$/, "$1T$2Z");
  return `Critical finding. Told: ${told.who}. When: ${iso === told.when ? iso : moment(iso)}. How: ${told.how}.`;
}

/**
 * Resolves to "audit" or "erase" if an admin asks for that.
 * @param {ReportDocument} report
 */
export async function showHistory(report) {
  await report.save();
  /** @type {ReportHistory} */
  const { draft, redrafts, revisions } = await get(`/studies/${report.uid}/history`);
  /** @param {Revision} revision */
  const revisionEntry = (revision) => [
    h("h2", {}, `${capitalised(revision.kind)} by ${revision.author}, ${moment(revision.created_at)}`),
    sectionsOf(revision.sections),
    revision.measurements.length > 0 && h("p", {}, h("b", {}, "Measurements: "), revision.measurements.map(measurementLabel).join(", ")),
    criticalRecordOf(revision) && h("p", {}, criticalRecordOf(revision)),
    revision.confirmed.map((message) => h("p", { class: "hint" }, `Confirmed: ${message}`)),
  ];
  /** @param {DraftText} one */
  const draftEntry = (one) => [h("h2", {}, `Draft by model ${one.model}, ${moment(one.created_at)}`), sectionsOf(one)];
  const entries = [...(draft ? [draft, ...redrafts] : []), ...revisions]
    .sort((a, b) => a.created_at.localeCompare(b.created_at))
    .reverse()
    .map((one) => ("model" in one ? draftEntry(one) : revisionEntry(one)));
  return showDialog(`History of ${report.study.name}`, entries.length ? entries : "Nothing yet.", [
    h("button", {}, "Close"),
    h("span", { class: "grow" }),
    setup.is_admin && !isDemo && h("button", { class: "borderless", value: "audit" }, "Audit log"),
    setup.is_admin && h("button", { class: "borderless danger", value: "erase" }, "Erase study…"),
  ]);
}
