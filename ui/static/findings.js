// The findings panel: the model's calls, their heat maps, and the reader's changes to them.

import { labelOf, setup } from "./api.js";
import { $, fill, h } from "./dom.js";
import { capitalised, percent } from "./format.js";
import { overlay } from "./viewing.js";

const SHORT_LABELS = { nodule_or_mass: "nodule or mass", aorta: "aorta", spine: "spine" };
const CALLS = ["present", "uncertain", "absent"];

let current = null;
let order = [];
let chosen = null;
let drawn = "";

const conceptOf = (name) => current.draft.concepts.find((concept) => concept.name === name);
const changeOf = (name) => current.changes.find((change) => change.finding === name);
const stateOf = (name) => changeOf(name) ?? conceptOf(name);
const shortLabel = (name) => capitalised(SHORT_LABELS[name] ?? labelOf(name));

export function showFindings(report) {
  if (report !== current) [order, chosen, drawn] = [[], null, ""];
  current = report;
  $("#findings-panel").hidden = !report.draft;
  // Sorted once, so that a row does not move from under the reader who changes it.
  if (report.draft && !order.length) {
    const place = (name) => CALLS.indexOf(conceptOf(name).call) - conceptOf(name).probability;
    order = setup.scored.toSorted((a, b) => place(a) - place(b));
  }
  const state = JSON.stringify([report.draft?.id, report.changes, report.signed, chosen]);
  if (state === drawn) return;
  drawn = state;
  if (report.draft) draw();
  showChosenMap();
}

export function showChosenMap() {
  const concept = chosen && conceptOf(chosen);
  const caption = concept && `Grad-CAM: ${labelOf(chosen)}, ${percent(concept.probability)}`;
  overlay(current.draft, concept?.map, caption);
}

function row(name) {
  const { call, side } = stateOf(name);
  const weak = !setup.reliable.includes(name);
  const button = h(
    "button",
    {
      "data-finding": name,
      "data-call": call,
      "aria-pressed": name === chosen,
      title: capitalised(labelOf(name)) + (weak ? ". The model is unproven on this finding." : ""),
      onclick: () => choose(name === chosen ? null : name),
    },
    h("span", { class: "name" }, shortLabel(name), side && h("i", {}, ` ${side}`)),
    h("span", { class: "call" }, changeOf(name) ? `✓ ${call}` : call),
    h("span", { class: "probability" }, percent(conceptOf(name).probability)),
  );
  return h("li", {}, button);
}

function actions() {
  if (!chosen || current.signed) {
    const score = h("span", {}, `Any finding: ${percent(current.draft.abnormal)}`);
    const hint = `Choose a finding to see its heat map${current.signed ? "" : " or change it"}`;
    return [h("span", { class: "gap" }, hint), score];
  }
  const { call, side } = stateOf(chosen);
  const action = (label, title, onclick) => h("button", { title, onclick }, label);
  const sideButton = (name) =>
    h("button", { "aria-pressed": name === side, onclick: () => setSide(name) }, capitalised(name));
  return [
    h("b", { class: "gap" }, shortLabel(chosen)),
    setup.sided.includes(chosen) &&
      h("div", { class: "segments" }, ["right", "left", "bilateral"].map(sideButton)),
    action(call === "absent" ? "Add" : "Accept", "A", accept),
    action("Reject", "X", reject),
    changeOf(chosen) && action("Undo", "Back to the model's call (U)", undo),
  ];
}

function draw() {
  const hadFocus = $("#findings-panel").contains(document.activeElement);
  fill($("#finding-list"), order.map(row));
  fill($("#finding-actions"), actions());
  const others = current.draft.concepts.filter(
    ({ name, call, map }) => map && call !== "absent" && !setup.scored.includes(name),
  );
  const listed = others.map(({ name, probability }) => `${labelOf(name)} ${percent(probability)}`);
  fill($("#also"), others.length > 0 && `Also possible: ${listed.join(", ")}.`);
  if (hadFocus) $(`[data-finding="${chosen ?? order[0]}"]`).focus();
}

function choose(name) {
  chosen = name;
  showFindings(current);
}

export function stepFinding(step) {
  if (!current.draft) return;
  const cycle = [null, ...order];
  choose(cycle.at((cycle.indexOf(chosen) + step) % cycle.length));
}

function change(makeCall) {
  if (!chosen || current.signed) return;
  const others = current.changes.filter(({ finding }) => finding !== chosen);
  const call = makeCall(stateOf(chosen));
  current.rewrite(call ? [...others, { finding: chosen, ...call }] : others);
}

export const accept = () =>
  change(({ severity, side, zone }) => ({ call: "present", severity, side, zone }));
export const reject = () => change(() => ({ call: "absent" }));
export const undo = () => change(() => null);

export function setSide(side) {
  if (!setup.sided.includes(chosen)) return;
  change((now) => ({ call: "present", severity: now.severity, side: side === now.side ? null : side }));
}
