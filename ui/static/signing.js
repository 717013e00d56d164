// Checks, the signature and addenda.

import { post } from "./api.js";
import { sameContent } from "./document.js";
import { $, $as, fill, focusIsIn, h, setPressed, showDialog, toast } from "./dom.js";
import { expandMacro, fieldKeys, freshCopy, withMacros } from "./editor.js";
import { SECTIONS, moment } from "./format.js";
import { criticalRecordOf } from "./history.js";

/** @import { ReportDocument } from "./document.js" */
/** @import { Answers, Check, Review, Revision, SigningReview } from "./types.js" */

const REVIEW_DELAY_MS = 200;

/** @type {ReportDocument} */
let current;
let reviewed = "";
let timer = 0;

const addendumField = () => $as("#addendum", HTMLTextAreaElement);

/** @param {Check} check */
const checkItem = ({ level, message }) => h("li", { "data-level": level }, message);

/** @param {ReportDocument} report */
export function showSigning(report) {
  const isAnother = report !== current;
  current = report;
  if (isAnother) {
    const field = freshCopy(addendumField());
    field.onkeydown = fieldKeys;
    field.oninput = (event) => {
      expandMacro(field, event);
      report.set({ addendum: field.value });
    };
  }
  setPressed($("#flag-critical"), report.isCritical);
  fill($("#checks"), !report.signed && report.review.checks.map(checkItem));
  if (addendumField().value !== report.addendum) addendumField().value = report.addendum;
  $("#signed").hidden = !report.signed;
  for (const part of ["#normal", "#toggle-offers", "#write-impression"]) $(part).hidden = report.signed;
  $("#export").hidden = !report.signed;
  fill($("#sign"), report.signed ? "Sign addendum" : "Sign and next");
  fill($("#signatures"), report.signed && report.study.revisions.map(signatureOf));

  const { films, prior } = report.study;
  const state = JSON.stringify([report.uid, report.sections, report.measurements, report.draft?.id, films, prior?.study]);
  if (state === reviewed && !isAnother) return;
  reviewed = state;
  clearTimeout(timer);
  if (report.signed) return;
  const review = async () => {
    // Signing checks again, so a review that fails here can be let go.
    const reply = await /** @type {Promise<Review>} */ (post(`/studies/${report.uid}/review`, report.edit)).catch(() => null);
    if (reply && reviewed === state) report.set({ review: reply });
  };
  const isTyping = !isAnother && focusIsIn("textarea");
  timer = setTimeout(review, isTyping ? REVIEW_DELAY_MS : 0);
}

/** @param {Revision} revision */
function signatureOf(revision) {
  const { kind, author, created_at, sections } = revision;
  return h(
    "p",
    {},
    h("b", {}, `${kind === "addendum" ? "Addendum" : "Signed"} by ${author}, ${moment(created_at)}`),
    [sections.addendum, criticalRecordOf(revision)].map((line) => line && `\n${line}`),
  );
}

/**
 * As a datetime-local field writes it.
 * @param {Date} date
 */
const localTime = (date) => new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);

/**
 * Resolves to the reader's answers on a critical finding if they go ahead, else to null.
 * @param {ReportDocument} report
 * @param {SigningReview} review
 * @returns {Promise<Answers | null>}
 */
async function confirm(report, { checks, critical }) {
  const isCritical = critical.length > 0 || report.isCritical;
  /** @param {Check} check */
  const seen = (check) => report.review.checks.some(({ message }) => message === check.message);
  if (!isCritical && checks.every((check) => check.level === "note" && seen(check))) return {};

  const fields = {
    who: h("input", { required: "", pattern: ".*\\S.*", autocomplete: "off", autofocus: "" }),
    when: h("input", { required: "", type: "datetime-local", value: localTime(new Date()) }),
    how: h("select", {}, ["Telephone", "In person", "Secure message"].map((x) => h("option", {}, x))),
  };
  fields.when.oninput = () =>
    fields.when.setCustomValidity(new Date(fields.when.value) > new Date() ? "This time is in the future." : "");
  const blocked = checks.some((check) => check.level === "block");
  const asks = isCritical && !blocked;
  const answer = await showDialog(
    blocked ? "This report cannot be signed yet" : `Before you sign for ${report.study.name}`,
    [
      h("ul", { class: "checks" }, checks.map(checkItem)),
      asks && [
        h("h2", {}, `Critical finding${critical.length ? `: ${critical.join(", ")}` : ""}`),
        h("label", {}, "Who was told", fields.who),
        h("label", {}, "When", fields.when),
        h("label", {}, "How", fields.how),
      ],
    ],
    [
      !blocked && h("button", { class: "primary", value: "sign" }, "Confirm and sign"),
      asks && !report.isCritical && h("button", { formnovalidate: "", value: "not critical" }, "Not critical: sign"),
      h("button", { formnovalidate: "", autofocus: !asks && "" }, "Back to the report"),
    ],
  );
  if (answer === "not critical") return { not_critical: critical };
  if (answer !== "sign") return null;
  const when = new Date(fields.when.value).toISOString();
  return asks ? { communication: { who: fields.who.value, when, how: fields.how.value } } : {};
}

const MACRO_EXPANDED = "Not signed. A macro has just been expanded. Read it, then sign.";

/**
 * Resolves to true once the report is signed, with nothing left over for the reader to do.
 * @param {ReportDocument} report
 */
export async function signReport(report) {
  const isRewriting = report.rewriting || report.isRedrafting || report.concluding;
  if (!isRewriting) await report.editing; // the reader's own normal sentences
  const sections = { ...report.sections };
  const content = { sections, measurements: report.measurements };
  const expanded = Object.fromEntries(SECTIONS.map((name) => [name, withMacros(sections[name])]));
  if (SECTIONS.some((name) => expanded[name] !== sections[name])) {
    report.change(expanded);
    return toast(MACRO_EXPANDED);
  }
  await report.save();
  const obstacle =
    (report.conflict && "Resolve the conflict first.") ||
    (report.dirty && report.problem) ||
    (isRewriting && "The draft was being rewritten.") ||
    (!$("#main-viewer").dataset.film && "The film is not on screen.");
  if (obstacle) return toast(`Not signed. ${obstacle}`);

  /** @type {SigningReview} */
  const review = await post(`/studies/${report.uid}/review`, { ...report.edit, ...content });
  const answers = report === current && !report.signed && (await confirm(report, review));
  if (!answers) return false;
  if (!sameContent(content, report) || report.rewriting || report.isRedrafting) return toast("Not signed. The text just changed.");
  const isWhole = await report.sign(content, { confirmed: review.checks.map((check) => check.message), ...answers });
  if (!isWhole && report.addendum) toast("Signed without what you typed meanwhile. That is in the addendum, unsigned.");
  return isWhole;
}

/** @param {ReportDocument} report */
export async function signAddendum(report) {
  const text = report.addendum;
  if (withMacros(text) !== text) {
    report.set({ addendum: withMacros(text) });
    return toast(MACRO_EXPANDED);
  }
  /** @type {SigningReview} */
  const review = await post("/addendum/review", { base: report.base, text });
  const answers = report === current && (await confirm(report, review));
  // Meanwhile the page may have learned that an earlier press did sign it.
  if (answers && report.addendum.includes(text)) await report.signAddendum(text, answers);
}

$("#flag-critical").onclick = () => current.set({ isCritical: !current.isCritical });
