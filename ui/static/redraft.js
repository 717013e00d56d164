// Asking for a draft: of a child's film, or by the model in use in place of an earlier one.

import { ApiError, setup } from "./api.js";
import { h, showDialog, toast } from "./dom.js";

/** @import { ReportDocument } from "./document.js" */

/** @param {ReportDocument} report */
export const isUndraftedChild = ({ draft, study }) => !draft && study.films.some(({ state }) => state === "child");

/** @param {ReportDocument} report */
export const isOfEarlierModel = ({ draft }) => Boolean(draft && draft.model !== setup.model);

/** @param {ReportDocument} report */
export async function redraft(report, children = isUndraftedChild(report)) {
  if (report.isReadOnly || report.isRedrafting) return;
  if (report.draft && !isOfEarlierModel(report)) return toast("The model in use made this draft.");
  try {
    await report.redraft(children);
  } catch (error) {
    if (!(error instanceof ApiError && error.isChild)) throw error;
    const buttons = [h("button", { class: "primary", value: "draft" }, "Draft anyway"), h("button", { autofocus: "" }, "Cancel")];
    if (await showDialog(`Draft for ${report.study.name}?`, h("p", { class: "section" }, error.message), buttons)) await redraft(report, true);
    return;
  }
  const isKept = report.draft && report.sections.findings !== report.draft.findings;
  toast(isKept ? "The new draft stands beside your text, which is unchanged." : "Drafted.");
  dispatchEvent(new Event("study-changed"));
}
