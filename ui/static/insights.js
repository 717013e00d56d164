// How each model version's drafts fared against signed reports.

import { get } from "./api.js";
import { h, showDialog } from "./dom.js";
import { driftSection } from "./drift.js";
import { shortLabel } from "./findings.js";
import { percent } from "./format.js";

/** @import { Drift, FindingOutcomes, ModelInsights, OutcomeKind } from "./types.js" */

/**
 * @param {string | number} value
 * @param {string} label
 */
const figure = (value, label) => h("div", { class: "figure" }, h("b", {}, value), label);

/**
 * @param {OutcomeKind} kind
 * @param {number} count
 * @param {number} most
 */
function bar(kind, count, most) {
  const length = h("i", { class: kind, style: `width: ${(80 * count) / Math.max(most, 1)}%` });
  return h("td", { "data-count": kind }, h("div", { class: "bar" }, length, count));
}

/** @param {ModelInsights["word_edits"]} bins */
function editsPlot(bins) {
  const most = Math.max(...bins.map(([, count]) => count));
  /** @param {[string, number]} bin */
  const row = ([label, count]) => h("tr", {}, h("th", {}, label), bar("agreed", count, most));
  return h("table", {}, h("tr", {}, h("th", {}, "Words changed"), h("th", {}, "Reports")), bins.map(row));
}

/** @param {FindingOutcomes[]} findings */
function findingsPlot(findings) {
  const titles = { agreed: "Agreed", missed: "Missed", false: "False calls", suggested: "Suggested", taken: "Taken" };
  const kinds = /** @type {OutcomeKind[]} */ (Object.keys(titles));
  const most = Math.max(...findings.flatMap((one) => kinds.map((kind) => one[kind])));
  /** @param {FindingOutcomes} finding */
  const row = (finding) =>
    h(
      "tr",
      { "data-finding": finding.name },
      h("th", {}, shortLabel(finding.name)),
      kinds.map((kind) => bar(kind, finding[kind], most)),
    );
  const head = ["Finding", ...Object.values(titles)].map((title) => h("th", {}, title));
  return h("table", {}, h("tr", {}, head), findings.map(row));
}

/** @param {ModelInsights} entry */
function version(entry) {
  const figures = [
    figure(entry.signed, "signed"),
    figure(percent(entry.unchanged), "signed unchanged"),
    figure(entry.median_word_edits, "median words changed"),
    figure(entry.corrections, "findings added or deleted"),
    figure(entry.template_corrections, "to add to a normal template"),
    figure(`${entry.taken} of ${entry.suggested}`, "suggestions taken"),
  ];
  const overall = h("div", {}, h("div", { class: "figures" }, figures), editsPlot(entry.word_edits));
  return [
    h("h2", {}, `Model ${entry.model}`),
    h("div", { class: "insights" }, overall, findingsPlot(entry.findings)),
  ];
}

export async function showInsights() {
  /** @type {ModelInsights[]} */
  const versions = await get("/insights");
  /** @type {Drift | null} */
  const drift = await get("/drift");
  const hint = versions.length
    ? "The model's first draft against the signed Findings and Impression, both read by the labeller. Closing open items is not counted as changing words."
    : "Sign a drafted report, and this view shows how the model's drafts fared.";
  showDialog("Insights", [drift && driftSection(drift), h("p", { class: "hint" }, hint), versions.map(version)]);
}
