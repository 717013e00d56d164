// Beside the text: what the model suggests, and what the report has yet to speak of.

import { labelOf, setup } from "./api.js";
import { $, fill, h, toast } from "./dom.js";
import * as findings from "./findings.js";
import { percent } from "./format.js";

/** @import { ReportDocument } from "./document.js" */
/** @import { Child } from "./dom.js" */

/** @type {ReportDocument} */
let current;
let drawn = "";

/** Those that the reader has just answered go at once, so that the next key meets the next one. */
function suggestions() {
  if (current.signed || !current.draft) return [];
  const answered = current.changes.map(({ finding }) => finding);
  return current.review.suggestions.filter((name) => !answered.includes(name));
}

const openItems = () => (current.signed || !current.draft ? [] : current.review.open_items);
const nextSuggestion = () => suggestions().find((name) => name === findings.chosenFinding()) ?? suggestions()[0];

export const writeSuggestion = () => findings.accept(nextSuggestion() ?? null);
export const dismissSuggestion = () => findings.reject(nextSuggestion() ?? null);

/**
 * These items, or with none named all of them.
 * @param {...string} items
 */
async function close(...items) {
  const report = current;
  const before = report.sections.findings;
  await report.closeOpenItems(items);
  const unanswered = suggestions().filter((name) => items.length || !setup.minor.includes(name));
  const isBlocked = !items.length || report.sections.findings === before;
  if (report === current && isBlocked && unanswered.length) {
    toast(`Still to write in or dismiss: ${unanswered.map(labelOf).join(", ")}.`);
  }
}

export const closeAll = () => close();

export function closeChosenOrAll() {
  const chosen = findings.chosenFinding();
  return chosen && openItems().includes(chosen) ? close(chosen) : close();
}

/**
 * @param {string} item
 * @param {...Child} more
 */
function name(item, ...more) {
  if (!setup.scored.includes(item)) {
    return h("span", { title: "The model does not look at this, so it has no map" }, findings.shortLabel(item));
  }
  const show = () => findings.showMap(item);
  const attributes = {
    "aria-pressed": item === findings.chosenFinding(),
    title: `Show where the model looked for ${labelOf(item)}`,
    onclick: () => findings.toggleChoice(item),
    onpointerenter: show,
    onpointerleave: findings.showChosenMap,
    onfocus: show,
    onblur: findings.showChosenMap,
  };
  return h("button", attributes, findings.shortLabel(item), more);
}

/** @param {string} item */
function suggestion(item) {
  const { side, probability } = findings.conceptOf(item);
  /** @param {string} label @param {string} key @param {EventListener} onclick */
  const answer = (label, key, onclick) => item === nextSuggestion() && h("button", { onclick }, label, h("kbd", {}, key));
  return h(
    "li",
    { "data-suggestion": item, class: setup.acute.includes(item) && "acute" },
    name(item, side && h("i", {}, ` ${side}`), ` ${percent(probability)}`),
    answer("Write in", "Alt+A", writeSuggestion),
    answer("Dismiss", "Alt+X", dismissSuggestion),
  );
}

/** @param {string} item */
function openItem(item) {
  const label = `Close ${labelOf(item)} with my normal sentence`;
  const button = h("button", { title: label, "aria-label": label, onclick: () => close(item) }, "✓");
  return h("li", { "data-open": item }, name(item), button);
}

/** @param {ReportDocument} report */
export function showOpenItems(report) {
  current = report;
  const state = JSON.stringify([report.uid, report.draft?.id, suggestions(), openItems(), findings.chosenFinding()]);
  if (state === drawn) return;
  drawn = state;
  fill($("#suggestions ul"), suggestions().map(suggestion));
  fill($("#open-items ul"), openItems().map(openItem));
  $("#suggestions").hidden = !suggestions().length;
  $("#open-items").hidden = !openItems().length;
}

$("#close-all").onclick = closeAll;
findings.choices.addEventListener("change", () => showOpenItems(current));
