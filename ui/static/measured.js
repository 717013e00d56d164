// Beside the text: the measurements that will be signed with it, and writing them in.

import { $, fill, h, toast } from "./dom.js";
import { insertAtCaret } from "./editor.js";
import { measurementLabel, ratioAmong } from "./geometry.js";
import { chooseTool } from "./viewing.js";

/** @import { ReportDocument } from "./document.js" */
/** @import { Draft, Measurement } from "./types.js" */

/** @type {ReportDocument} */
let current;
let drawn = "";

const lastLength = () => current.measurements.findLast(({ kind }) => kind === "length");

/** @param {Measurement | undefined} length */
export function writeLength(length = lastLength()) {
  if (!length) return toast("Nothing is measured yet. Drag with the Ruler (M).");
  // A tenth of a millimetre is more than a radiograph can tell.
  insertAtCaret(`${Math.round(length.value)} ${length.unit}`);
}

export function writeRatio() {
  if (ratioAmong(current.measurements)) return current.writeRatio();
  chooseTool("ratio");
  toast("There is no ratio yet. Drag across the heart, then the inner chest.");
}

/** @param {Measurement | undefined} measurement */
export function remove(measurement = lastLength() ?? current.measurements.at(-1)) {
  if (measurement) current.measure(current.measurements.filter((one) => String(one.lines) !== String(measurement.lines)));
}

/** @param {Measurement} ratio */
const restore = (ratio) => current.measure([ratio, ...current.measurements.filter(({ kind }) => kind !== "ctr")]);

/** @param {Measurement} one */
function entry(one) {
  const isRatio = one.kind === "ctr";
  const title = isRatio ? `The ${one.source} placed its lines. It is signed and exported with the report.` : "It is kept with the report.";
  const key = isRatio ? "Alt+R" : one === lastLength() && "Alt+M";
  const label = `Remove ${measurementLabel(one)}`;
  return h(
    "li",
    { "data-measurement": one.kind },
    h("b", { title }, measurementLabel(one)),
    !current.isReadOnly && [
      h("button", { onclick: () => (isRatio ? writeRatio() : writeLength(one)) }, "Write in", key && h("kbd", {}, key)),
      h("button", { title: label, "aria-label": label, onclick: () => remove(one) }, "×"),
    ],
  );
}

/** @param {Draft} draft */
function modelEntry({ anatomy, ratio }) {
  const own = ratioAmong(current.measurements);
  if (ratio) {
    const button = h("button", { onclick: () => restore(ratio) }, `Use the model's ${ratio.value.toFixed(2)}`);
    return own?.source !== "model" && h("li", {}, button);
  }
  if (own || !anatomy) return null;
  const why = anatomy.heart.length < 4 ? "the heart was not found" : "a heart border is hidden or the chest is cut off";
  const place = h("button", { onclick: () => chooseTool("ratio") }, "Place", h("kbd", {}, "C"));
  return h("li", { id: "ratio-withheld" }, h("span", {}, `No CTR: ${why}`), place);
}

/** @param {ReportDocument} report */
export function showMeasured(report) {
  current = report;
  const state = JSON.stringify([report.uid, report.measurements, report.draft?.id, report.isReadOnly]);
  if (state === drawn) return;
  drawn = state;
  const list = fill($("#measured ul"), report.measurements.map(entry), !report.isReadOnly && report.draft && modelEntry(report.draft));
  $("#measured").hidden = !list.childElementCount;
}
