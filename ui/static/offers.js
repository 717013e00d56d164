// Grey text after the caret. It is drawn behind the field, so it is no part of the report until taken.

import { post, setup } from "./api.js";
import { $, find, h, required, setPressed, toast } from "./dom.js";
import { hasField, typeInto } from "./fields.js";

/** @import { ReportDocument } from "./document.js" */

/**
 * @typedef {object} Caret All that an offer depends on.
 * @property {HTMLTextAreaElement} field each study has its own
 * @property {string} before what the model reads
 * @property {string} after
 * @property {number | null} draft its id
 */

/** @type {ReportDocument} */
let current;
/** @type {{ at: Caret, text: string } | null} */
let offer = null;
/** @type {Caret | null} */
let wanted = null;
let isAsking = false;
let isComposing = false;
let isOn = localStorage.offers !== "off";

/** @returns {Caret | null} null where nothing is offered */
function caret() {
  const field = document.activeElement;
  if (!(field instanceof HTMLTextAreaElement && field.matches(".editor textarea"))) return null;
  if (!isOn || isComposing || field.readOnly || current.rewriting || field.selectionStart !== field.selectionEnd) return null;
  const [typed, after] = [field.value.slice(0, field.selectionEnd), field.value.slice(field.selectionEnd)];
  // Tab belongs to a macro's fields while any are left, and a macro's name is no word.
  if (/^\S/.test(after) || hasField(after) || /(?<!\S)\.[\p{L}\d_-]*$/u.test(typed.slice(-50))) return null;
  const before = field.dataset.section === "findings" ? typed : `${current.sections.findings}\nImpression: ${typed}`;
  return before.length > setup.text_limit ? null : { field, before, after, draft: current.draft?.id ?? null };
}

/**
 * What is left of an offer, if the reader has only typed its start since.
 * @param {{ at: Caret, text: string } | null} made
 * @param {Caret | null} now
 */
function remainder(made, now) {
  if (!made || !now) return "";
  const { at, text } = made;
  const isSamePlace = at.field === now.field && at.after === now.after && at.draft === now.draft;
  const isTypedThrough = now.before.startsWith(at.before) && (at.before + text).startsWith(now.before);
  return isSamePlace && isTypedThrough ? text.slice(now.before.length - at.before.length) : "";
}

/** One request at a time, for the latest text, so that fast typing builds no queue. */
async function ask() {
  if (isAsking || !wanted) return;
  const at = wanted;
  [wanted, isAsking] = [null, true];
  /** @type {Promise<{ completion: string }>} */
  const reply = post(`/studies/${current.uid}/complete`, { text: at.before, draft_id: at.draft });
  // The reader types on without it, so a failure is not worth an interruption.
  const { completion } = await reply.catch(() => ({ completion: "" }));
  isAsking = false;
  const text = at.after.trim() ? withinText(completion, at.after) : completion;
  if (remainder({ at, text }, caret())) offer = { at, text };
  draw();
  if (wanted) wanted = caret();
  ask();
}

/**
 * Before other text, an offer ends with its sentence, and does not repeat what follows.
 * @param {string} completion
 * @param {string} after
 */
function withinText(completion, after) {
  const sentence = completion.replace(/(?<=\.)\s.*/s, "").trimEnd();
  return after.trimStart().toLowerCase().startsWith(sentence.trim().toLowerCase()) ? "" : sentence;
}

function typed() {
  draw();
  wanted = caret();
  ask();
}

function draw() {
  find(".offer")?.remove();
  const now = caret();
  const text = remainder(offer, now);
  if (!text || !now) {
    offer = null;
    return;
  }
  const marks = required(now.field.previousElementSibling);
  const place = rangeAt(marks, now.field.selectionEnd);
  if (!now.after.trim()) {
    // The break lets the offer wrap by itself, as the field does not move the word's start.
    place.insertNode(h("span", { class: "offer" }, h("wbr"), text));
    return;
  }
  // The field's own text cannot make way, so here the offer hangs under the caret's line.
  const { bottom, left } = [...place.getClientRects()].at(-1) ?? place.getBoundingClientRect();
  const box = marks.getBoundingClientRect();
  const below = h("span", { class: "offer below" }, text, h("kbd", {}, "Tab"));
  now.field.after(below);
  Object.assign(below.style, { top: `${bottom - box.top}px`, left: `${Math.max(Math.min(left - box.left, box.width - below.offsetWidth), 0)}px` });
}

/**
 * @param {Element} marks they hold the field's text
 * @param {number} offset
 */
function rangeAt(marks, offset) {
  const [range, texts] = [new Range(), document.createTreeWalker(marks, NodeFilter.SHOW_TEXT)];
  let left = offset;
  for (let node = texts.nextNode(); node instanceof Text; node = texts.nextNode()) {
    range.setStart(node, Math.min(left, node.length));
    if (left < node.length) break;
    left -= node.length;
  }
  return range;
}

/** @param {KeyboardEvent} event */
function take(event) {
  const now = caret();
  const text = remainder(offer, now);
  if (!text || !now || event.isComposing || event.shiftKey || event.altKey || event.metaKey) return;
  // Within a line, the arrow alone still moves the caret.
  const isWord = event.key === "ArrowRight" && (event.ctrlKey || /^[ \t]*(\n|$)/.test(now.after));
  if (!isWord && (event.key !== "Tab" || event.ctrlKey)) return;
  event.preventDefault();
  // A held key must not write a report that nobody has read.
  if (!event.repeat) typeInto(now.field, isWord ? (text.match(/^\s*\S+/)?.[0] ?? text) : text);
}

/**
 * Call it after the text is drawn, which clears the offer.
 * @param {ReportDocument} report
 */
export function showOffer(report) {
  current = report;
  draw();
}

export function toggleOffers() {
  isOn = !isOn;
  localStorage.offers = isOn ? "on" : "off";
  setPressed($("#toggle-offers"), isOn);
  toast(`Grey text is ${localStorage.offers}.`);
  draw();
}

const texts = $("#texts");
texts.addEventListener("input", typed);
texts.addEventListener("keydown", take);
texts.addEventListener("focusout", () => queueMicrotask(draw));
texts.addEventListener("compositionstart", () => {
  isComposing = true;
  draw();
});
texts.addEventListener("compositionend", () => {
  isComposing = false;
  typed();
});
// A field that is replaced in the middle of a composition never says that it ended.
texts.addEventListener("focusin", () => {
  isComposing = false;
});
document.addEventListener("selectionchange", () => offer && !remainder(offer, caret()) && draw());
$("#toggle-offers").onclick = toggleOffers;
setPressed($("#toggle-offers"), isOn);
