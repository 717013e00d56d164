// The middle of the screen: the film, the tools, and what opens beside it.

import { get, post } from "./api.js";
import { $, $$, $as, fill, h, isPressed, required, root, setPressed, toast } from "./dom.js";
import { capitalised, joined } from "./format.js";
import { Measurements } from "./measurements.js";
import { markAsSeen, showPatient } from "./patient.js";
import { Viewer } from "./viewer.js";

/** @import { ReportDocument } from "./document.js" */
/** @import { Draft, Film, Measurement, PackedMap, Relation, Study, StudyRow } from "./types.js" */
/** @import { Tool } from "./viewer.js" */

const main = new Viewer($("#main-viewer"));
const side = new Viewer($("#side-viewer"));
let active = main;
/** @type {Study | null} */
let study = null;
/** @type {ReportDocument | null} */
let report = null;
let annotated = "";
/** @type {string | null} */
let besideKey = null;
/** @type {StudyRow[]} */
let similar = [];

// The studies that the server offers beside this one, and what the pane calls each.
const RELATIONS = { prior: "Prior", possible_prior: "Possible prior", lateral_study: "Lateral" };
const VERDICTS = { same: "Same patient", doubt: "Patient in doubt", different: "Not linked to this patient" };
/** @type {Tool[]} */
export const TOOLS = ["window", "pan", "ruler", "ratio"];

const MAX_MEASUREMENTS = 50;

const shownStudy = () => required(study, "The study");

/**
 * @param {string} role
 * @returns {role is Relation}
 */
const isRelation = (role) => role in RELATIONS;

/**
 * Invert, Reset and the zoom keys act on this pane. It is marked while there are two.
 * @param {Viewer} viewer
 */
function activate(viewer) {
  active = viewer;
  for (const one of [main, side]) one.root.classList.toggle("active", one === active && !$("#beside").hidden);
}

export const switchPane = () => activate(active === main && !$("#beside").hidden ? side : main);

for (const viewer of [main, side]) viewer.root.addEventListener("pointerdown", () => activate(viewer));

/** @param {Tool} tool */
export function chooseTool(tool) {
  Viewer.tool = $("#viewers").dataset.using = tool;
  for (const button of $$("[data-tool]")) setPressed(button, button.dataset.tool === tool);
  for (const viewer of [main, side]) viewer.measurements.firstWidth = null;
  showAnatomy(Measurements.showsAnatomy || tool === "ratio");
}

/** @param {boolean} shown */
function showAnatomy(shown) {
  Measurements.showsAnatomy = shown;
  setPressed($("#toggle-anatomy"), shown);
  main.place();
  side.place();
}

export function toggleAnatomy() {
  localStorage.outlines = Measurements.showsAnatomy ? "off" : "on";
  if (Viewer.tool === "ratio") chooseTool("window");
  showAnatomy(localStorage.outlines === "on");
}

/**
 * @param {Viewer} viewer
 * @param {Pick<Study, "draft" | "measurements">} source
 * @param {ReportDocument | null} keeper the report that takes the reader's changes, if any does
 */
function annotate(viewer, { draft, measurements }, keeper) {
  const film = viewer.film?.id;
  /** @param {Measurement[]} own */
  const keep = (own) => {
    // A study has one ratio, whichever film it is on.
    const hasRatio = own.some(({ kind }) => kind === "ctr");
    const others = keeper?.measurements.filter((one) => one.film !== film && !(hasRatio && one.kind === "ctr")) ?? [];
    if (others.length + own.length > MAX_MEASUREMENTS) return toast(`A study holds up to ${MAX_MEASUREMENTS} measurements.`);
    keeper?.measure([...others, ...own]);
  };
  viewer.annotate({
    measurements: measurements.filter((one) => one.film === film),
    anatomy: draft && draft.film === film ? draft.anatomy : null,
    keep: keeper && !keeper.isReadOnly ? keep : null,
  });
}

/** @param {ReportDocument} shown */
export function showMeasurements(shown) {
  report = shown;
  const state = JSON.stringify([shown.uid, shown.measurements, shown.draft?.id, shown.isReadOnly]);
  if (state === annotated) return;
  annotated = state;
  annotate(main, shown, shown);
  if (shown.study.films.some(({ id }) => id === side.film?.id)) annotate(side, shown, shown);
}

export const invert = () => active.invert();
export const turn = () => active.turn();
export const flip = () => active.flip();
export const reset = () => active.reset();

/** @param {number} factor */
export const zoomBy = (factor) => active.zoomBy(factor);

export function toggleOverlays() {
  const shown = !isPressed($("#toggle-overlay"));
  setPressed($("#toggle-overlay"), shown);
  $("#viewers").classList.toggle("no-overlays", !shown);
}

/**
 * Shows a map only on the film that its draft was made from.
 * @param {Draft | null} draft
 * @param {PackedMap | undefined} packed
 * @param {string} caption
 */
export function overlay(draft, packed, caption) {
  main.overlay(draft?.film === main.film?.id ? packed : null, caption);
}

/** @param {Study | null} next */
export function showStudy(next) {
  const isAnother = next?.study !== study?.study;
  const isRenamed = JSON.stringify(next?.identity) !== JSON.stringify(study?.identity);
  /** @param {Study} one */
  const linksOf = (one) => JSON.stringify([one.other_studies, one.prior?.study]);
  const isRelinked = !isAnother && next && study && linksOf(next) !== linksOf(study);
  study = next;
  annotated = "";
  if (isAnother) {
    similar = [];
    closeBeside();
  }
  if (!study) return main.clear();
  // A pane must not keep a name, or a word such as "Prior", that no longer holds.
  const [role, uid] = besideKey?.split(" ") ?? [];
  if (isRenamed || (isRelation(role) && study[role]?.study !== uid) || (role === "other" && isRelinked)) closeBeside();
  if (isAnother || isRenamed || main.film?.id !== study.films[0].id) main.show(study, study.films[0]);
  drawRelated();
  /** @type {Promise<StudyRow[]>} */
  const reply = get(`/studies/${study.study}/similar`);
  reply.then((cases) => {
    if (study !== next) return;
    similar = cases;
    drawRelated();
  });
}

/** Takes other studies off the screen once they have been erased. */
export async function closeErased() {
  const beside = besideKey?.match(/\b[0-9a-f]{32}$/)?.[0];
  const uids = [...similar.map((other) => other.study), beside].filter(Boolean);
  /** @type {string[]} */
  const erased = uids.length ? await post("/erased", uids) : [];
  if (!erased.length || !study) return;
  similar = similar.filter((other) => !erased.includes(other.study));
  if (erased.some((uid) => besideKey?.endsWith(uid))) closeBeside();
  drawRelated();
}

const otherFilms = () => shownStudy().films.slice(1);

/**
 * @param {Film} film
 * @param {number} index
 */
const nameOf = (film, index) => joined(film.state === "lateral" ? "Lateral" : `Film ${index + 2}`, film.is_late && "new");

function drawRelated() {
  const study = shownStudy();
  /** @param {string} key @param {string} label @param {string} title @param {EventListener} onclick */
  const button = (key, label, title, onclick) =>
    h("button", { "aria-pressed": key === besideKey, title, onclick }, label);
  /** @param {Relation} role @param {string} title */
  const offer = (role, title) => {
    const row = study[role];
    return row && button(`${role} ${row.study}`, `${RELATIONS[role]} ${row.taken}`, title, () => toggleRelated(role));
  };
  fill(
    $("#related"),
    study.returned && returnButton(study),
    patientButton(study),
    otherFilms().map((film, index) =>
      button(film.id, nameOf(film, index), joined(film.file_name, film.reason), () =>
        toggleFilm(film),
      ),
    ),
    offer("lateral_study", "It came as a study of its own. Open beside (L)"),
    offer("prior", "Open beside (P)"),
    offer("possible_prior", "Its patient or its time is in doubt. Open beside"),
    !study.prior && !study.possible_prior && h("span", {}, "No prior"),
    h("span", { class: "grow" }),
    h(
      "span",
      { class: "row similar" },
      similar.length ? "Similar signed cases" : "No similar signed cases",
      similar.map((other, index) =>
        button(`similar ${other.study}`, `${index + 1}`, other.summary, () => toggleSimilar(index)),
      ),
    ),
  );
}

/** @param {Study} study */
function patientButton(study) {
  const { doubt } = study.other_studies;
  const tone = (doubt || study.possible_prior) && "danger";
  const attributes = { id: "show-patient", class: tone, title: "Link studies, or choose the prior", onclick: openPatient };
  return h("button", attributes, joined("Patient", doubt && `${doubt} in doubt`));
}

/**
 * For a signed study that is on the worklist again. Corrected details are shown before they are marked as seen.
 * @param {Study} study
 */
function returnButton(study) {
  const what = study.returned === "film" ? "New film" : "Details corrected";
  const [label, onclick] = study.corrections.length ? ["review", openPatient] : ["mark as seen", () => markAsSeen(shownStudy())];
  return h("button", { id: "mark-as-seen", class: "danger", title: "The signed report stands", onclick }, `${what}: ${label}`);
}

export async function openPatient() {
  const { study: uid } = shownStudy();
  const other = await showPatient(shownStudy());
  const key = `other ${other?.study}`;
  if (other && study?.study === uid && key !== besideKey) {
    await toggleBeside(key, VERDICTS[other.verdict ?? "different"], fetchStudy(other));
  }
}

function closeBeside() {
  besideKey = null;
  side.clear();
  fill($("#side-report"));
  $("#beside").hidden = true;
  root.classList.remove("comparing");
  activate(main);
}

/**
 * @param {string} key
 * @param {string} tag
 * @param {() => Promise<{ other: Study, film?: Film }>} load
 */
async function toggleBeside(key, tag, load) {
  const wasOpen = key === besideKey;
  closeBeside();
  if (!wasOpen) besideKey = key;
  drawRelated();
  if (wasOpen) return;
  const { other, film = other.films[0] } = await load();
  if (besideKey !== key) return;
  $("#beside").hidden = false;
  root.classList.add("comparing");
  activate(main);
  side.show(other, film, tag);
  const own = report?.uid === other.study ? report : null;
  annotate(side, own ?? other, own);
  fill($("#side-report"), other.study !== study?.study && reportOf(other));
}

/** @param {Study} other */
function reportOf(other) {
  if (other.status !== "signed") return h("p", {}, "This study has no signed report.");
  const { findings, impression } = other.sections;
  const addenda = other.revisions.slice(1).map((revision) => ["addendum", revision.sections.addendum ?? ""]);
  return [["findings", findings], ["impression", impression], ...addenda].map(([name, text]) =>
    h("p", {}, h("b", {}, `${capitalised(name)}: `), text),
  );
}

/**
 * @param {StudyRow} row
 * @returns {() => Promise<{ other: Study }>}
 */
const fetchStudy = (row) => async () => ({ other: await get(`/studies/${row.study}`) });

/** @param {Film} film */
function toggleFilm(film) {
  const other = shownStudy();
  toggleBeside(film.id, nameOf(film, otherFilms().indexOf(film)), async () => ({ other, film }));
}

export function toggleLateral() {
  if (study?.lateral_study) return toggleRelated("lateral_study");
  const film = otherFilms().find((other) => other.state === "lateral") ?? otherFilms()[0];
  if (film) toggleFilm(film);
}

/** @param {Relation} role */
function toggleRelated(role) {
  const row = study?.[role];
  if (row) toggleBeside(`${role} ${row.study}`, RELATIONS[role], fetchStudy(row));
}

export const togglePrior = () => toggleRelated(study?.prior ? "prior" : "possible_prior");

/** @param {number} index */
export function toggleSimilar(index) {
  const row = similar[index];
  if (row) toggleBeside(`similar ${row.study}`, "Another case", fetchStudy(row));
}

for (const tool of TOOLS) $(`[data-tool="${tool}"]`).onclick = () => chooseTool(tool);
$("#invert").onclick = invert;
$("#turn").onclick = turn;
$("#flip").onclick = flip;
$("#toggle-anatomy").onclick = toggleAnatomy;
$("#reset").onclick = reset;
$("#toggle-overlay").onclick = toggleOverlays;
const opacity = $as("#opacity", HTMLInputElement);
opacity.oninput = () => $("#viewers").style.setProperty("--opacity", opacity.value);
Measurements.showsAnatomy = localStorage.outlines !== "off";
chooseTool("window");
