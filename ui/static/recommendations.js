// What the site recommends for the report's findings: offering it, and editing the site's list.

import { get, labelOf, post, setup } from "./api.js";
import { $, fill, h, showDialog, toast } from "./dom.js";
import { fieldOf } from "./editor.js";
import { selectField } from "./fields.js";
import { capitalised, messageOf } from "./format.js";

/** @import { ReportDocument } from "./document.js" */
/** @import { Recommendations } from "./types.js" */

/** @type {ReportDocument} */
let current;
let drawn = "";

/** One that has just been written in goes at once, so that a second press meets the next. */
const offered = () =>
  current.isReadOnly ? [] : current.review.recommendations.filter((text) => !current.sections.impression.includes(text));

/** @param {string | undefined} text */
export async function recommend(text = offered()[0]) {
  if (!text) return toast("The site has no further recommendation for this report's findings.");
  const report = current;
  await report.recommend(text);
  const field = fieldOf("impression");
  const at = field.value.lastIndexOf(text);
  if (report === current && at >= 0 && selectField(field, at, at + text.length)) field.focus();
}

/** @param {ReportDocument} report */
export function showRecommendations(report) {
  current = report;
  const state = JSON.stringify([report.uid, offered()]);
  if (state === drawn) return;
  drawn = state;
  /** @param {string} text @param {number} index */
  const entry = (text, index) =>
    h("li", {}, h("button", { title: `Add to the Impression: ${text}`, onclick: () => recommend(text) }, h("span", {}, text), !index && h("kbd", {}, "Alt+U")));
  fill($("#recommendations ul"), offered().map(entry));
  $("#recommendations").hidden = !offered().length;
}

export async function editRecommendations() {
  /** @type {Recommendations} */
  let listed = await get("/recommendations");
  const list = h("div", { class: "recommendations" });
  const problem = h("p", { class: "danger", role: "alert" });
  const text = h("textarea", { rows: 3 });
  const options = setup.scored.map((name) => h("option", { value: name }, capitalised(labelOf(name))));
  const finding = h("select", { onchange: draw }, options);

  function draw() {
    /** @param {[string, string[]]} entry */
    const row = ([name, texts]) => texts.length > 0 && [h("b", {}, capitalised(labelOf(name))), h("span", {}, texts.join("\n"))];
    fill(list, Object.entries(listed).map(row));
    text.value = listed[finding.value].join("\n");
    fill(problem);
  }

  /** @param {Event} event */
  async function save(event) {
    event.preventDefault(); // the dialog stays open
    try {
      listed = await post("/recommendations", { finding: finding.value, text: text.value });
    } catch (error) {
      return fill(problem, messageOf(error));
    }
    draw();
  }

  draw();
  const hint = `They are offered when a report states the finding, and never written unasked. ${setup.is_admin ? "They apply to every reader." : "An admin can change them."}`;
  const form = [h("label", {}, "Finding", finding), h("label", {}, "Recommendations, one a line", text), problem];
  await showDialog(
    "The site's recommendations",
    [h("p", { class: "hint" }, hint), list, setup.is_admin && form],
    [setup.is_admin && h("button", { class: "primary", onclick: save }, "Save for this finding"), h("button", {}, "Close")],
  );
}
