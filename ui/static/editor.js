// The draft beside the report, with a live word diff and each word's attention.

import { setup } from "./api.js";
import { $, $$, $as, fill, h, required } from "./dom.js";
import { acceptField, selectField, stepField, typeInto } from "./fields.js";
import { showChosenMap } from "./findings.js";
import { DRAFTED_SECTIONS, SECTIONS } from "./format.js";
import { commonWords } from "./text.js";
import { overlay } from "./viewing.js";

/** @import { ReportDocument } from "./document.js" */
/** @import { DraftedSection, Section } from "./types.js" */

const SOURCES = {
  sat: "as SAT wrote it",
  gpt: "computed afterwards (GPT wrote it)",
  fixed: "computed afterwards (fixed wording)",
};

/** @type {ReportDocument} */
let current;
/** @type {number | undefined} */
let drawnDraft;
/** @type {HTMLTextAreaElement | null} */
let lastEdited = null;

/** @param {Section} name */
export const fieldOf = (name) => $as(`[data-section="${name}"]`, HTMLTextAreaElement);

/** @param {DraftedSection} name */
const paneOf = (name) => $(`[data-draft="${name}"]`);

/** @param {ReportDocument} report */
export function showText(report) {
  const isAnother = report !== current;
  current = report;
  for (const name of SECTIONS) {
    // A new field has no undo history, which could bring back another patient's text.
    if (isAnother) renew(name);
    const field = fieldOf(name);
    field.readOnly = report.isReadOnly;
    if (field.value !== report.sections[name]) replaceText(field, report.sections[name]);
  }
  if (isAnother || report.draft?.id !== drawnDraft) DRAFTED_SECTIONS.forEach(drawDraft);
  drawnDraft = report.draft?.id;
  DRAFTED_SECTIONS.forEach(drawDifferences);
}

/**
 * The copy has no focus either, so dictation cannot run on into the next patient's report.
 * @param {HTMLTextAreaElement} field
 */
export function freshCopy(field) {
  const copy = /** @type {HTMLTextAreaElement} */ (field.cloneNode());
  copy.value = "";
  field.replaceWith(copy);
  return copy;
}

/** @param {Section} name */
function renew(name) {
  const [report, field] = [current, freshCopy(fieldOf(name))];
  field.onkeydown = fieldKeys;
  field.onfocus = () => {
    if (name === "findings" || name === "impression") lastEdited = field;
  };
  field.oninput = (event) => {
    expandMacro(field, event);
    report.change({ [name]: field.value });
  };
}

/** @param {KeyboardEvent} event */
export function fieldKeys(event) {
  if (!(event.target instanceof HTMLTextAreaElement)) return;
  stepField(event.target, event);
  acceptField(event.target, event);
}

/**
 * Where the reader last was in this report's text, or else at the end of Findings.
 * @param {string} words
 */
export function insertAtCaret(words) {
  const addendum = current.signed && $as("#addendum", HTMLTextAreaElement);
  const field = addendum || (lastEdited?.isConnected ? lastEdited : fieldOf("findings"));
  if (field.readOnly) return;
  const [before, after] = [field.value.slice(0, field.selectionStart), field.value.slice(field.selectionEnd)];
  typeInto(field, `${/[^\s(]$/.test(before) ? " " : ""}${words}${/^[\p{L}\d[]/u.test(after) ? " " : ""}`);
}

/**
 * Keeps the caret with the text around it, since the reader may be typing.
 * @param {HTMLTextAreaElement} field
 * @param {string} text
 */
function replaceText(field, text) {
  const { value, selectionEnd } = field;
  const before = value.slice(Math.max(selectionEnd - 12, 0), selectionEnd);
  const found = before ? text.lastIndexOf(before) : -1;
  const caret = found < 0 ? text.length : found + before.length;
  field.value = text;
  field.setSelectionRange(caret, caret);
}

/**
 * `.name` followed by a space or Enter becomes the macro's text, with its first field selected.
 * @param {HTMLTextAreaElement} field
 * @param {Event} event
 */
export function expandMacro(field, event) {
  const end = field.selectionEnd;
  const typed = field.value.slice(0, end).match(/(?<!\S)\.([\p{L}\d_-]+)(\s)$/u);
  const isInsertion = event instanceof InputEvent && event.inputType.startsWith("insert");
  if (!typed || !isInsertion) return;
  const name = typed[1].toLowerCase();
  if (!Object.hasOwn(setup.macros, name)) return;
  const start = end - typed[0].length;
  field.setRangeText(setup.macros[name] + typed[2], start, end, "end");
  selectField(field, start, field.selectionEnd);
}

/**
 * The text with every `.name` in it expanded, such as one that was typed last, with no space.
 * @param {string} text
 */
export const withMacros = (text) =>
  text.replace(/(?<!\S)\.([\p{L}\d_-]+)/gu, (typed, name) =>
    Object.hasOwn(setup.macros, name.toLowerCase()) ? setup.macros[name.toLowerCase()] : typed,
  );

/** @param {DraftedSection} name */
function drawDraft(name) {
  const { draft } = current;
  if (!draft) return fill(paneOf(name), h("span", { class: "none" }, "No draft"));
  const words = draft.words.filter((word) => word.section === name);
  const spans = words.map((word, index) => {
    const show = () =>
      overlay(draft, word.attention, `Attention for “${word.text}”, ${SOURCES[word.source]}`);
    const attributes = {
      class: "word",
      "data-source": word.source,
      tabindex: index ? -1 : 0,
      onpointerenter: show,
      onfocus: show,
      onblur: showChosenMap,
    };
    return [h("span", attributes, word.text + word.punctuation), " "];
  });
  fill(paneOf(name), spans);
}

/** @param {DraftedSection} name */
function drawDifferences(name) {
  const spans = [...paneOf(name).querySelectorAll(".word")];
  const field = fieldOf(name);
  const parts = field.value.split(/(\S+)/); // white space at even places, words at odd
  const kept = commonWords(
    spans.map((span) => span.textContent),
    parts.filter((_, index) => index % 2),
  );
  for (const [index, span] of spans.entries()) span.classList.toggle("removed", !kept.before.has(index));
  /** @param {number} index */
  const isAdded = (index) => current.draft && index % 2 && !kept.after.has((index - 1) / 2);
  const flagged = flaggedRanges(field.value);
  let start = 0;
  const marks = parts.map((part, index) => {
    const isFlagged = flagged.some(([from, to]) => from <= start && start < to);
    start += part.length;
    const mark = isAdded(index) ? h("ins", {}, part) : part;
    return isFlagged ? h("u", {}, mark) : mark;
  });
  fill(required(field.previousElementSibling), marks, "\n");
}

/**
 * Where the text has a sentence that disagrees with a call, or with another sentence.
 * @param {string} text
 */
function flaggedRanges(text) {
  const sentences = current.signed ? [] : current.review.checks.flatMap((check) => check.sentences);
  return sentences.filter((one) => text.includes(one)).map((one) => [text.indexOf(one), text.indexOf(one) + one.length]);
}

/** @param {number} step */
export function stepWord(step) {
  const words = $$(".word");
  const at = words.indexOf(/** @type {HTMLElement} */ (document.activeElement));
  words.at(at < 0 ? 0 : (at + step) % words.length)?.focus();
}

for (const name of DRAFTED_SECTIONS) paneOf(name).onpointerleave = showChosenMap;
