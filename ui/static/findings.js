// The findings panel: the model's calls, their heat maps, and the reader's changes to them.

import { labelOf, setup } from "./api.js";
import { $, fill, h, required } from "./dom.js";
import { capitalised, percent } from "./format.js";
import { overlay } from "./viewing.js";

/** @import { ReportDocument } from "./document.js" */
/** @import { Call, Concept, DetailKind } from "./types.js" */

/** @type {Record<string, string>} */
const SHORT_LABELS = {
  nodule_or_mass: "nodule or mass",
  opacity: "opacity",
  effusion: "effusion",
  edema: "edema",
  low_volumes: "low volumes",
  granuloma: "granuloma",
  device: "device",
  aorta: "aorta",
  spine: "spine",
  line_position: "device position",
};
const LEVELS = ["stated", "suggested", "open", "ruled out"];
export const SIDES = ["right", "left", "bilateral"];

export const choices = new EventTarget();

/** @type {ReportDocument} */
let current;
/** @type {string[]} */
let order = [];
/** @type {string | null} */
let chosen = null;
let drawn = "";
let orderedFor = ""; // a model

const shownDraft = () => required(current.draft, "The draft");
export const chosenFinding = () => chosen;

/** @param {string} name */
export const conceptOf = (name) => required(shownDraft().concepts.find((concept) => concept.name === name), name);

/** @param {string} name */
const changeOf = (name) => current.changes.find((change) => change.finding === name);

/** @param {string} name */
const stateOf = (name) => changeOf(name) ?? conceptOf(name);

/** @param {string} name */
export const shortLabel = (name) => capitalised(SHORT_LABELS[name] ?? labelOf(name));

/** @param {string} name */
function levelOf(name) {
  const { call } = conceptOf(name);
  const unlikely = shownDraft().unchecked.includes(name) ? 2 : 3;
  return LEVELS[{ present: 0, uncertain: 1, absent: unlikely }[call]];
}

/** @param {ReportDocument} report */
export function showFindings(report) {
  if (report !== current) [order, chosen, drawn] = [[], null, ""];
  current = report;
  $("#findings-panel").hidden = $("#limits").hidden = !report.draft;
  // Sorted once, so that a row does not move from under the reader who changes it.
  if (report.draft && (!order.length || orderedFor !== report.draft.model)) {
    orderedFor = report.draft.model;
    /** @param {string} name */
    const place = (name) => LEVELS.indexOf(levelOf(name)) - conceptOf(name).probability;
    order = setup.scored.toSorted((a, b) => place(a) - place(b));
  }
  const state = JSON.stringify([report.draft?.id, report.changes, report.signed, chosen]);
  if (state === drawn) return;
  drawn = state;
  if (report.draft) draw();
  showChosenMap();
}

/** @param {string | null} name */
export function showMap(name) {
  const concept = name ? conceptOf(name) : null;
  const caption = concept ? `Grad-CAM: ${labelOf(concept.name)}, ${percent(concept.probability)}` : "";
  overlay(current.draft, concept?.map, caption);
}

export const showChosenMap = () => showMap(chosen);

/** @param {string} name */
function row(name) {
  const { call, severity, side, zone } = stateOf(name);
  const details = [side, zone, severity].flatMap((one) => (one ? detailLabel(one) : [])).join(" ");
  const button = h(
    "button",
    {
      "data-finding": name,
      "data-call": call,
      "aria-pressed": name === chosen,
      title: `${capitalised(labelOf(name))} ${details}`.trim(),
      onclick: () => toggleChoice(name),
    },
    h("span", { class: "name" }, shortLabel(name), details && h("i", {}, ` ${details}`)),
    h("span", { class: "call" }, changeOf(name) ? `✓ ${call}` : levelOf(name)),
    h("span", { class: "probability" }, percent(conceptOf(name).probability)),
  );
  return h("li", {}, button);
}

/** @param {string} detail */
const detailLabel = (detail) => detail.replace("_", " ");

/**
 * @param {DetailKind} kind
 * @param {string} label its first letter is the key
 * @param {string | null | undefined} value
 */
function detailMenu(kind, label, value) {
  if (!choicesOf(kind).length) return null;
  // A model may have called a detail that the page does not offer.
  const options = [...new Set([...choicesOf(kind), ...(value ? [value] : [])])].map((one) =>
    h("option", { value: one, selected: one === value }, capitalised(detailLabel(one))),
  );
  const attributes = { "aria-label": label, title: `${label} (${label[0]})`, class: value && "set" };
  const menu = h("select", attributes, h("option", { value: "" }, label), options);
  menu.onchange = () => setDetail(kind, menu.value || null);
  return menu;
}

function actions() {
  if (!chosen || current.signed) {
    const score = h("span", {}, `Any finding: ${percent(shownDraft().abnormal)}`);
    const hint = `Choose a finding to see its heat map${current.signed ? "" : " or change it"}`;
    return [h("span", { class: "grow" }, hint), score];
  }
  const { call, severity, side, zone } = stateOf(chosen);
  /** @param {string} label @param {string} title @param {EventListener} onclick */
  const action = (label, title, onclick) => h("button", { title, onclick }, label);
  /** @param {string} name */
  const sideButton = (name) =>
    h("button", { "aria-pressed": name === side, onclick: () => setSide(name) }, capitalised(name));
  return [
    choicesOf("side").length > 0 && h("div", { class: "segments", title: "Shift+R, Shift+L, Shift+B" }, SIDES.map(sideButton)),
    detailMenu("zone", "Zone", zone),
    detailMenu("severity", "Degree", severity),
    h("span", { class: "grow" }),
    action(call === "absent" ? "Add" : "Accept", "A", () => accept()),
    action("Reject", "X", () => reject()),
    changeOf(chosen) && action("Undo", "Back to the model's call (U)", undo),
  ];
}

function draw() {
  const hadFocus = $("#findings-panel").contains(document.activeElement);
  fill($("#finding-list"), order.map(row));
  fill($("#finding-actions"), actions());
  const others = shownDraft().concepts.filter(
    ({ name, call, map }) => map && call !== "absent" && !setup.scored.includes(name),
  );
  /** @param {Concept} concept @param {number} index */
  const other = ({ name, probability }, index) => {
    const show = () => showMap(name);
    const attributes = { tabindex: 0, onpointerenter: show, onfocus: show, onpointerleave: showChosenMap, onblur: showChosenMap };
    return [index > 0 && ", ", h("span", attributes, `${labelOf(name)} ${percent(probability)}`)];
  };
  fill($("#also"), others.length > 0 && ["Also possible: ", others.map(other), "."]);
  if (hadFocus) $(`[data-finding="${chosen ?? order[0]}"]`).focus();
}

/** @param {string | null} name */
function choose(name) {
  chosen = name;
  showFindings(current);
  choices.dispatchEvent(new Event("change"));
}

/** @param {string} name */
export const toggleChoice = (name) => choose(name === chosen ? null : name);

/** @param {number} step */
export function stepFinding(step) {
  if (!current.draft) return;
  const cycle = [null, ...order];
  choose(cycle.at((cycle.indexOf(chosen) + step) % cycle.length) ?? null);
}

/**
 * @param {string | null} name
 * @param {(now: Call) => Call | null} makeCall
 */
function change(name, makeCall) {
  if (!name || current.isReadOnly) return;
  const others = current.changes.filter(({ finding }) => finding !== name);
  const call = makeCall(stateOf(name));
  current.rewrite(call ? [...others, { finding: name, ...call }] : others, name);
}

export const accept = (name = chosen) =>
  change(name, ({ severity, side, zone }) => ({ call: "present", severity, side, zone }));
export const reject = (name = chosen) => change(name, () => ({ call: "absent" }));
export const undo = () => change(chosen, () => null);

/** @param {DetailKind} kind */
const choicesOf = (kind) => (chosen && setup.details[chosen][kind]) || [];

/**
 * Only the right lung has a middle lobe, so the newer of the two choices decides.
 * @param {DetailKind} kind
 * @param {string | null} value
 */
function setDetail(kind, value) {
  if (!choicesOf(kind).length) return;
  change(chosen, ({ severity, side, zone }) => {
    const details = { severity, side, zone, [kind]: value };
    if (details.zone === "middle_lobe" && details.side !== "right") Object.assign(details, kind === "zone" ? { side: "right" } : { zone: null });
    return { call: "present", ...details };
  });
}

/** @param {string} side */
export const setSide = (side) => chosen && setDetail("side", side === stateOf(chosen).side ? null : side);

/**
 * @param {DetailKind} kind
 * @param {number} step
 */
export function stepDetail(kind, step) {
  if (!chosen) return;
  const now = stateOf(chosen);
  // Stepping past the middle lobe must not move a finding to the other lung.
  const cycle = [null, ...choicesOf(kind).filter((one) => one !== "middle_lobe" || now.side === "right")];
  setDetail(kind, cycle.at((Math.max(cycle.indexOf(now[kind] ?? null), 0) + step) % cycle.length) ?? null);
}
