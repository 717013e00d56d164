// A report's revisions.

import { get, setup } from "./api.js";
import { h, isDemo, showDialog } from "./dom.js";
import { SECTIONS, capitalised, moment } from "./format.js";

/** @import { ReportDocument } from "./document.js" */
/** @import { ReportHistory, Revision, SomeSections } from "./types.js" */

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
  const { draft, revisions } = await get(`/studies/${report.uid}/history`);
  const entries = revisions.toReversed().map((revision) => [
    h("h2", {}, `${capitalised(revision.kind)} by ${revision.author}, ${moment(revision.created_at)}`),
    sectionsOf(revision.sections),
    criticalRecordOf(revision) && h("p", {}, criticalRecordOf(revision)),
    revision.confirmed.map((message) => h("p", { class: "hint" }, `Confirmed: ${message}`)),
  ]);
  const origin = draft && [
    h("h2", {}, `Draft by model ${draft.model}, ${moment(draft.created_at)}`),
    sectionsOf(draft),
  ];
  return showDialog(`History of ${report.study.name}`, entries.length || origin ? [entries, origin] : "Nothing yet.", [
    h("button", {}, "Close"),
    h("span", { class: "grow" }),
    setup.is_admin && !isDemo && h("button", { class: "borderless", value: "audit" }, "Audit log"),
    setup.is_admin && h("button", { class: "borderless danger", value: "erase" }, "Erase study…"),
  ]);
}
