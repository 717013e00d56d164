// The list of studies, and which one comes next.

import { post } from "./api.js";
import { unsavedDocuments } from "./document.js";
import { $, $as, fill, find, h, toast } from "./dom.js";
import { joined } from "./format.js";

/** @import { Listing, StudyRow, WorklistReply } from "./types.js" */

const STATUS = {
  queued: "Drafting",
  drafted: "Drafted",
  refused: "No draft",
  failed: "Failed",
  editing: "In progress",
  signed: "Signed",
};
const PRIORITY = { critical: "Critical?", acute: "Acute?" };
const RETURNED = { film: "New film", details: "Corrected" };

/** @param {StudyRow} study */
const dayOf = (study) => study.taken.split(" ")[0];

export class Worklist {
  /** @type {Listing} */
  listing = { studies: [], counts: {}, page: 0, pages: 1, total: 0 };
  page = 0;
  /** @type {string | null} */
  current = null;
  /** @type {Set<string>} */
  opened = new Set();
  asked = 0;
  /** @type {Promise<void>} */
  newest = Promise.resolve();
  query = { show: "", search: "", page: 0 };
  list = ""; // the filter, search and page that are on screen
  drawn = "";

  /** @param {{ onOpen: (uid: string) => Promise<void>, onUpdate: (reply: WorklistReply) => void }} callbacks */
  constructor({ onOpen, onUpdate }) {
    this.onOpen = onOpen;
    this.onUpdate = onUpdate;
    $("#search").oninput = $("#filter").onchange = () => this.goToPage(0);
    $("#search").addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !(event.isComposing || event.ctrlKey || event.metaKey)) this.openFirst();
    });
    $("#page-back").onclick = () => this.goToPage(this.page - 1);
    $("#page-on").onclick = () => this.goToPage(this.page + 1);
  }

  /** @param {number} page */
  goToPage(page) {
    this.page = page;
    return this.refresh();
  }

  async openFirst() {
    await this.refresh();
    if (this.listing.is_partial) return toast("No study has exactly that number. Choose one from the list.");
    $("#search").blur();
    if (this.listing.studies.length) this.onOpen(this.listing.studies[0].study);
  }

  /** Resolves when the newest request, which may be a later one, has been drawn. */
  async refresh() {
    const turn = ++this.asked;
    const [filter, search] = [$as("#filter", HTMLSelectElement).value, $as("#search", HTMLInputElement).value];
    // The default filter is no choice of the reader's, so it hides nothing that they search for.
    const query = { show: filter === "unsigned" && search.trim() ? "all" : filter, search, page: this.page };
    /** @type {Promise<WorklistReply>} */
    const reply = post("/worklist", query);
    this.newest = reply.then((listing) => {
      if (turn !== this.asked) return this.newest;
      Object.assign(this, { listing, page: listing.page });
      const list = JSON.stringify([filter, search, listing.page]);
      const isAnother = list !== this.list;
      Object.assign(this, { list, query });
      this.draw();
      if (isAnother) $("#studies").scrollTop = 0; // the most pressing studies are at the top
      this.onUpdate(listing);
    });
    await this.newest;
  }

  /** @param {string | null} uid */
  mark(uid) {
    this.current = uid;
    if (uid) this.opened.add(uid);
    this.draw();
    find('#studies [aria-current="true"]')?.scrollIntoView({ block: "nearest" });
  }

  draw() {
    const unsaved = unsavedDocuments().filter((one) => one.conflict || one.problem);
    const unsavedIds = unsaved.map((one) => one.uid);
    const state = JSON.stringify([this.listing, this.query, this.current, unsavedIds]);
    if (state === this.drawn) return;
    this.drawn = state;

    const { studies, total, page, pages } = this.listing;
    // A study with unsaved text stays in sight, whatever the filter.
    const listed = studies.filter((study) => !unsavedIds.includes(study.study));
    const rows = [...unsaved.map((one) => this.row(one.study, true)), ...listed.map((s) => this.row(s))];
    fill($("#studies"), rows.length ? rows : this.emptyRow());
    fill($("#total"), `${total.toLocaleString()} ${total === 1 ? "study" : "studies"}`);
    fill($("#page"), `${page + 1} / ${pages}`);
    $as("#page-back", HTMLButtonElement).disabled = page === 0;
    $as("#page-on", HTMLButtonElement).disabled = page + 1 === pages;
  }

  emptyRow() {
    if (!this.query.search.trim()) return h("li", { class: "hint" }, "No studies here.");
    const text = this.query.show === "all" ? "No study matches." : "No match under this filter. Try All studies.";
    return h("li", { class: "hint" }, text);
  }

  /** @param {StudyRow} study */
  row(study, unsaved = false) {
    const flag = unsaved ? "Not saved" : study.priority && PRIORITY[study.priority];
    // The time takes a second line, so it shows only where it tells two rows apart.
    const isTimed = this.listing.studies.some(
      (other) => other.study !== study.study && other.patient_id === study.patient_id && dayOf(other) === dayOf(study),
    );
    const button = h(
      "button",
      {
        "data-study": study.study,
        "data-status": study.status,
        "aria-current": study.study === this.current,
        onclick: () => this.onOpen(study.study),
      },
      h("b", {}, study.name),
      h("mark", { class: unsaved ? "critical" : study.priority }, flag),
      h("span", { class: isTimed && "timed" }, joined(study.patient_id, isTimed ? study.taken : dayOf(study))),
      h("span", { class: study.returned ? "status returned" : "status" }, study.returned ? RETURNED[study.returned] : STATUS[study.status]),
      h("span", { class: "summary" }, study.summary),
    );
    return h("li", {}, button);
  }

  /** The most pressing study to read, passing over those that the reader opened and left. */
  get next() {
    const waiting = this.listing.studies.filter(
      ({ study, status, returned }) => (status !== "signed" || returned) && study !== this.current,
    );
    return (waiting.find(({ study }) => !this.opened.has(study)) ?? waiting[0])?.study;
  }

  /** @param {number} step */
  neighbour(step) {
    const { studies } = this.listing;
    const at = studies.findIndex(({ study }) => study === this.current);
    return studies[at < 0 ? 0 : at + step]?.study;
  }

  /** @param {number} step */
  async step(step) {
    /** @type {string | undefined} */
    let uid = this.neighbour(step);
    if (!uid && this.page + step >= 0 && this.page + step < this.listing.pages) {
      await this.goToPage(this.page + step);
      uid = this.listing.studies.at(step > 0 ? 0 : -1)?.study;
    }
    if (uid) await this.onOpen(uid);
  }
}
