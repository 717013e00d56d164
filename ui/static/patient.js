// The dialog where a reader says which studies are this patient's, and which is the prior.

import { get, post } from "./api.js";
import { fill, h, showDialog } from "./dom.js";
import { dicomDate, joined, messageOf, moment } from "./format.js";

/** @import { Child } from "./dom.js" */
/** @import { Identity, IdentityField, Listing, OtherStudy, Study, StudyRow, Verdict } from "./types.js" */

const GROUPS = { doubt: "May be this patient", same: "This patient", different: "Taken to be someone else" };
const DETAILS = {
  patient_name: "name",
  patient_id: "ID",
  issuer: "issuer",
  birth_date: "birth date",
  sex: "sex",
  study_date: "study date",
  study_time: "study time",
  accession: "accession",
};
const FOUND_SHOWN = 8;

document.head.append(h("link", { rel: "stylesheet", href: "/page/static/patients.css" }));

/**
 * Asks the server for a change to the study, and has the page fetch it again.
 * @param {Study} study
 * @param {string} action
 * @param {object} body
 */
async function change(study, action, body) {
  try {
    await post(`/studies/${study.study}/${action}`, body);
  } finally {
    window.dispatchEvent(new Event("study-changed"));
  }
}

/** @param {Study} study */
const seenOf = (study) => ({ films: study.films.length, corrections: study.corrections.length });

/** @param {Study} study */
export const markAsSeen = (study) => change(study, "seen", seenOf(study));

/** @param {string} text */
const hint = (text) => h("p", { class: "hint" }, text);

/** @param {...Child} buttons */
const actions = (...buttons) => h("div", { class: "row choices" }, buttons);

/** @param {Study | OtherStudy} study */
const heading = (study) => [
  h("b", {}, study.name),
  " ",
  joined(study.identity_line || "No patient details", study.identity.issuer && `Issuer ${study.identity.issuer}`),
];

/** @param {Study} study */
function correctionsOf({ corrections, identity }) {
  /** @param {IdentityField} key @param {Identity} header */
  const shown = (key, header) => (key.endsWith("_date") ? dicomDate(header[key]) : header[key]) || "blank";
  return corrections.map(({ at, former, changed }, index) => {
    const next = corrections[index + 1]?.former ?? identity;
    const changes = changed.map((key) => `${DETAILS[key]} from ${shown(key, former)} to ${shown(key, next)}`);
    return h("p", {}, `${moment(at)}: ${changes.join("; ")}.`);
  });
}

/**
 * Resolves to the row of a study that the reader wants to see beside this one, if any.
 * @param {Study} opened
 * @returns {Promise<StudyRow & { verdict?: Verdict } | undefined>}
 */
export async function showPatient(opened) {
  let study = opened;
  /** @type {OtherStudy[]} */
  let others = [];
  /** @type {StudyRow[]} */
  let found = [];
  const [own, list, results] = [0, 1, 2].map(() => h("div", { class: "contents" }));
  const problem = h("p", { class: "danger", role: "alert" });
  const search = h("input", { type: "search", maxlength: 200, autocomplete: "off", oninput: find });
  search.onkeydown = (event) => event.key === "Enter" && event.preventDefault(); // or it closes the dialog

  async function load() {
    const path = `/studies/${study.study}`;
    /** @type {[Promise<Study>, Promise<OtherStudy[]>]} */
    const replies = [get(path), get(`${path}/patient`)];
    [study, others] = await Promise.all(replies);
    draw();
  }

  async function find() {
    const text = search.value;
    /** @type {Listing | null} */
    const listing = text.trim() ? await post("/worklist", { show: "all", search: text }) : null;
    if (text !== search.value) return;
    found = listing?.studies ?? [];
    draw();
  }

  /**
   * @param {string} label
   * @param {() => Promise<void>} act
   */
  function button(label, act) {
    async function onclick() {
      fill(problem);
      await act().catch((error) => fill(problem, messageOf(error)));
      await load();
    }
    return h("button", { type: "button", onclick }, label);
  }

  /** @param {StudyRow} other */
  const view = (other) => h("button", { value: other.study }, "View");
  /** @param {string} label @param {StudyRow} other @param {boolean | null} is_same */
  const link = (label, other, is_same) => button(label, () => change(study, "link", { other: other.study, is_same }));
  /** @param {string} label @param {string | null} prior */
  const choose = (label, prior) => button(label, () => change(study, "prior", { prior }));

  /** @param {OtherStudy} other */
  function entry(other) {
    const isSame = other.verdict === "same";
    const role = (other.is_prior && "Prior") || (other.is_possible_prior && "Possible prior");
    const notes = [
      other.reason,
      isSame && other.is_possible_prior && "The dates and times do not say which came first.",
      !other.has_frontal && "It has no frontal chest film that the model took.",
    ];
    return h(
      "div",
      { "data-other": other.study, "data-verdict": other.verdict },
      h("p", {}, role && [h("mark", {}, role), " "], heading(other)),
      hint(notes.filter(Boolean).join(" ")),
      actions(
        view(other),
        isSame && !other.is_prior && choose("Use as prior", other.study),
        other.is_chosen && choose("Use the latest instead", null),
        !isSame && link("Same patient", other, true),
        other.verdict !== "different" && link("Not this patient", other, false),
        other.is_decided && link("Undo", other, null),
      ),
    );
  }

  /** @param {StudyRow} other */
  const result = (other) =>
    h(
      "div",
      { "data-other": other.study },
      h("p", {}, h("b", {}, other.name), " ", joined(other.patient_id && `ID ${other.patient_id}`, other.taken)),
      actions(view(other), link("Same patient", other, true)),
    );

  function draw() {
    fill(
      own,
      h("p", {}, heading(study)),
      study.corrections.length > 0 && [
        h("h2", {}, "Corrected details"),
        correctionsOf(study),
        actions(
          study.returned && button("Mark as seen", () => markAsSeen(study)),
          button("Undo the last correction", () => change(study, "undo-correction", seenOf(study))),
        ),
      ],
    );
    /** @param {[string, string]} group */
    const group = ([verdict, title]) => {
      const members = others.filter((other) => other.verdict === verdict);
      return members.length > 0 && [h("h2", {}, title), members.map(entry)];
    };
    fill(list, others.length ? Object.entries(GROUPS).map(group) : hint("No other study is known to be this patient's."));
    const listed = [study, ...others].map((one) => one.study);
    const unlisted = found.filter((other) => !listed.includes(other.study));
    fill(
      results,
      unlisted.slice(0, FOUND_SHOWN).map(result),
      unlisted.length > FOUND_SHOWN && hint("More studies match. Type more of the name or ID."),
      search.value.trim() && !unlisted.length && hint("No further study matches."),
    );
  }

  await load();
  // The focus starts on Close, so that a stray Enter links nothing.
  const uid = await showDialog(
    "This patient's studies",
    [own, problem, list, h("label", {}, "Find another study by name, ID or date", search), results],
    [h("button", { autofocus: "" }, "Close")],
  );
  return [...others, ...found].find((one) => one.study === uid);
}
