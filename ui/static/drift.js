// Whether recent studies differ from those that the model in use was calibrated on.

import { h } from "./dom.js";
import { shortLabel } from "./findings.js";
import { moment, percent } from "./format.js";

/** @import { Drift, DriftMeasure } from "./types.js" */

/** @type {Record<string, string>} These are always shown, and a finding only once it drifts. */
const TITLES = {
  refusals: "Studies with no draft",
  abnormal: "Mean probability of an abnormal film",
  corrections: "Findings added or deleted, per report",
};
const VERDICTS = { steady: "Steady", higher: "Higher", lower: "Lower", "too few": "Too few to tell" };

/** @param {DriftMeasure} measure */
const hasDrifted = ({ verdict }) => verdict === "higher" || verdict === "lower";

/** @param {DriftMeasure} measure */
function row(measure) {
  const { name, calibrated, recent, studies, verdict } = measure;
  /** @param {number} value */
  const shown = (value) => (name === "corrections" ? value.toFixed(2) : percent(value));
  const cells = [shown(calibrated), recent === null ? "" : shown(recent), studies, VERDICTS[verdict]];
  return h(
    "tr",
    { "data-measure": name, class: hasDrifted(measure) ? "drifted" : "" },
    h("th", {}, TITLES[name] ?? `Mean probability: ${shortLabel(name)}`),
    cells.map((cell) => h("td", {}, cell)),
  );
}

/** @param {DriftMeasure[]} measures */
function conclusion(measures) {
  if (measures.some(hasDrifted)) {
    const advice =
      "Recent studies differ by more than chance. Find out what has changed, then evaluate and calibrate again.";
    return h("p", { class: "hint drifted" }, advice);
  }
  const isKnown = measures.some(({ verdict }) => verdict === "steady");
  return h("p", { class: "hint" }, isKnown ? "No drift is seen." : "There are too few studies to tell.");
}

/** @param {Drift} drift */
export function driftSection({ calibrated_at, measures }) {
  const head = ["", "At calibration", "Recently", "Studies", ""].map((title) => h("th", {}, title));
  const shown = measures.filter((one) => one.name in TITLES || hasDrifted(one));
  return h(
    "div",
    { class: "drift" },
    h("h2", {}, `Since the calibration of ${moment(calibrated_at)}`),
    conclusion(measures),
    h("table", {}, h("tr", {}, head), shown.map(row)),
  );
}
