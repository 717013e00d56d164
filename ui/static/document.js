// One study's report while it is being edited: its text, and getting that text saved.
// A document outlives its time on screen until the server has all of it.

import { ApiError, get, hasStatus, isUnanswered, post, randomId, setup } from "./api.js";
import { DRAFTED_SECTIONS, SECTIONS, messageOf } from "./format.js";
import { ratioAmong } from "./geometry.js";

/** @import { Answers, Change, Draft, Edit, Measurement, Review, Section, Sections, Study } from "./types.js" */

/**
 * @typedef {Edit & { key: string, given_up?: Sections | null }} SentEdit
 * @typedef {{ base: number, text: string, key: string }} SentAddendum
 * @typedef {Pick<ReportDocument, "dirty" | "sent" | "sentSignature" | "sentAddendum" | "givenUp"
 *   | "addendum" | "isCritical"> & { edit: Edit | null }} StoredState what survives a reload
 */

const SAVE_DELAY_MS = 600;
const LONGEST_DELAY_MS = 4000;
const RETRY_MS = 2000;
// By reader, so that the next to log in here does not save it in their own name.
const LOCAL_KEY = "cxrcap unsaved here\n";
const KEY = setup.can_log_out || setup.is_shared ? `cxrcap unsaved by ${setup.reader}\n` : LOCAL_KEY;

/** @param {string} start */
const uidsUnder = (start) =>
  Object.keys(sessionStorage).flatMap((key) => (key.startsWith(start) ? key.slice(start.length) : []));

// Text from before there were accounts goes to the first who logs in.
for (const uid of uidsUnder(LOCAL_KEY)) {
  const kept = sessionStorage.getItem(LOCAL_KEY + uid);
  sessionStorage.removeItem(LOCAL_KEY + uid);
  if (kept) sessionStorage.setItem(KEY + uid, kept);
}

/** @type {Map<string, ReportDocument>} */
const documents = new Map();

/**
 * @param {Sections} a
 * @param {Sections} b
 */
const sameText = (a, b) => SECTIONS.every((name) => a[name] === b[name]);

/**
 * @typedef {Pick<Edit, "sections" | "measurements">} Content what a signature covers
 * @param {Content} a
 * @param {Content} b
 */
export function sameContent(a, b) {
  /** @param {Content} content */
  const measured = ({ measurements = [] }) => String(measurements.map(({ lines }) => lines));
  return sameText(a.sections, b.sections) && measured(a) === measured(b);
}

/**
 * @param {string} uid
 * @returns {StoredState | null}
 */
const storedInTab = (uid) => JSON.parse(sessionStorage.getItem(KEY + uid) ?? "null");

/**
 * What `mine` has beyond `signed`: the end of a section that only grew, or else the whole section.
 * @param {Sections} mine
 * @param {Sections} signed
 */
function addedText(mine, signed) {
  /** @param {Section} name */
  const added = (name) => (mine[name].startsWith(signed[name]) ? mine[name].slice(signed[name].length) : mine[name]);
  return SECTIONS.map((name) => added(name).trim()).filter(Boolean).join("\n");
}

/**
 * All but the text, which changes only on a save or a signature.
 * @param {Study} study
 */
function metadataOf({ sections, measurements, revision, revisions, draft, status, summary, suggestions, open_items, ...rest }) {
  return JSON.stringify([rest, status === "signed" && revision]);
}

export const events = new EventTarget();
export const unsavedDocuments = () => [...documents.values()].filter((one) => one.dirty);
export const holdsUnsavedText = () => uidsUnder(KEY).map(storedInTab).some((one) => one?.dirty || one?.addendum);
export const discardUnsavedText = () => uidsUnder(KEY).forEach(discard);

/**
 * The study's document, with any text that this tab has not yet managed to save.
 * @param {string} uid
 */
export async function openDocument(uid) {
  const draftId = (documents.get(uid)?.edit ?? storedInTab(uid)?.edit)?.draft_id;
  const held = documents.get(uid)?.dirty || storedInTab(uid)?.dirty;
  /** @type {Study} */
  const study = await get(`/studies/${uid}${held && draftId ? `?draft=${draftId}` : ""}`);
  documents.get(uid)?.update(study);
  const report = documents.get(uid) ?? new ReportDocument(study);
  documents.set(uid, report);
  if (study.revisions[0]?.draft_id === null) report.useLateDraft();
  return report;
}

/** @param {ReportDocument | null} current */
export function forgetAllBut(current) {
  for (const [uid, one] of documents) {
    if (one !== current && !one.dirty && !one.rewriting && !one.sent) documents.delete(uid);
  }
}

/** @param {string} uid */
export function discard(uid) {
  Object.assign(documents.get(uid) ?? {}, { dirty: false, sent: null, addendum: "", isCritical: false });
  documents.delete(uid);
  sessionStorage.removeItem(KEY + uid);
}

/** After a reload, goes on saving what was left. */
export function resumeSaving() {
  /** @param {string} uid */
  const resume = (uid) => openDocument(uid).catch((error) => hasStatus(error, 404) && discard(uid));
  return Promise.all(uidsUnder(KEY).map(resume));
}

export class ReportDocument {
  dirty = false;
  /** @type {Study | null} */
  conflict = null; // the study as someone else left it
  problem = "";
  addendum = "";
  isCritical = false; // the reader's own flag
  isSignedHere = false; // signed, though `study` has yet to say so
  // Requests that got no reply. Each goes again with the same key, so it is carried out once.
  /** @type {SentEdit | null} */
  sent = null;
  /** @type {SentEdit | null} */
  sentSignature = null;
  /** @type {SentAddendum | null} */
  sentAddendum = null;
  /** @type {Sections | null} */
  givenUp = null; // the reader's text, after they took someone else's
  rewriting = 0;
  isRedrafting = false;
  concluding = 0; // requests for an Impression, which the reader must see before signing
  /** @type {Set<string>} */
  touched = new Set(); // the findings that the reader has changed since the text last followed
  /** @type {{ before: Sections, after: Sections, draft: Draft | null, measurements: Measurement[] }[]} */
  undoable = [];
  /** @type {Draft | null} */
  draft = null;
  /** @type {Change[]} */
  wanted = []; // the reader's calls, while the draft is being rewritten to follow them
  dirtySince = 0;
  timer = 0;
  saving = Promise.resolve();
  /** @type {Promise<unknown>} */
  editing = Promise.resolve();

  /** @param {Study} study */
  constructor(study) {
    this.uid = study.study;
    this.study = study;
    const { dirty, edit, ...kept } = storedInTab(this.uid) ?? {};
    Object.assign(this, kept);
    this.dirty = Boolean(dirty);
    this.base = edit?.base ?? study.revision;
    this.sections = edit?.sections ?? { ...study.sections };
    this.measurements = edit?.measurements ?? study.measurements;
    /** @type {Review} */
    this.review = { checks: [], recommendations: [], suggestions: study.suggestions, open_items: study.open_items };
    this.update(study);
    if (this.dirty) this.save();
  }

  get signed() {
    return this.study.status === "signed";
  }

  get isReadOnly() {
    return this.signed || this.isSignedHere;
  }

  /** @returns {Edit} */
  get edit() {
    return { base: this.base, sections: { ...this.sections }, draft_id: this.draft?.id ?? null, measurements: this.measurements };
  }

  /**
   * Takes in the server's latest copy of the study. Unsaved text is never replaced, nor any text with `keepText`.
   * @param {Study} study
   */
  update(study, keepText = false) {
    if (study.revision < this.base) return; // a reply that a later save has overtaken
    const before = this.study.defaults;
    this.study = study;
    if (this.signed) this.updateSignatures();
    if (!this.dirty && !keepText) {
      Object.assign(this, { sections: { ...study.sections }, measurements: study.measurements, base: study.revision });
      if (!this.rewriting) this.draft = study.draft;
    }
    this.draft ??= study.draft;
    // A prior or a lateral that comes late changes what the page filled in, unless the reader has.
    for (const name of /** @type {(keyof Study["defaults"])[]} */ (Object.keys(study.defaults))) {
      const text = study.defaults[name];
      const isOutdated = text !== before[name] && this.sections[name] === before[name];
      if (isOutdated && !this.signed) this.change({ [name]: text });
    }
    this.notify();
  }

  /** Resolves this tab's own requests, and any text that came too late to be signed. */
  updateSignatures() {
    const { study, sentSignature, sentAddendum } = this;
    /** @param {{ key: string } | null} sent */
    const arrived = (sent) => sent && study.revisions.some(({ request_key }) => request_key === sent.key);
    if (arrived(sentAddendum)) this.addendumSigned();
    if (arrived(sentSignature)) {
      if (this.dirty) this.addendum = addedText(this.sections, study.sections);
      Object.assign(this, { dirty: false, isCritical: false });
    }
    if (this.dirty && sameContent(this, study)) this.dirty = false;
    Object.assign(this, { conflict: this.dirty ? study : null, sent: null, sentSignature: null, problem: "" });
  }

  /** Films, priors, signatures and word from the PACS can come meanwhile. Others' edits wait for a save. */
  async refresh() {
    /** @type {Study} */
    const study = await get(`/studies/${this.uid}`);
    if (metadataOf(study) === metadataOf(this.study)) return;
    const hadDraft = this.draft;
    const isRedrafted = hadDraft && hadDraft.model !== study.draft?.model;
    this.update(study, study.status !== "signed" && (study.revision !== this.base || Boolean(isRedrafted)));
    if (!hadDraft) this.useLateDraft();
  }

  /** Exports come from the server, so its report must be the one on screen. */
  async requireSameOnServer() {
    await this.save();
    if (this.dirty) throw new ApiError("The report is not saved yet, so it cannot be exported.", 409);
    /** @type {Study} */
    const study = await get(`/studies/${this.uid}`);
    const isSame = study.revision === this.base && sameContent(study, this);
    if (isSame && this.signed === (study.status === "signed")) return;
    this.update(study);
    throw new ApiError("This report was changed elsewhere. Read it again before you export it.", 409);
  }

  /** For a reader who began on the other sections before the draft was ready. */
  useLateDraft() {
    if (!this.draft || this.signed || DRAFTED_SECTIONS.some((name) => this.sections[name])) return;
    const { ratio } = this.draft;
    if (ratio && !ratioAmong(this.measurements)) this.measurements = [ratio, ...this.measurements];
    this.change({ findings: this.draft.findings, impression: this.draft.impression });
  }

  /** @param {Partial<Sections>} sections */
  change(sections) {
    Object.assign(this.sections, sections);
    if (!this.dirty) this.dirtySince = Date.now();
    this.dirty = true;
    this.notify();
    // Dictation may never pause, so a save is put off only so long.
    const overdue = Date.now() - this.dirtySince > LONGEST_DELAY_MS;
    if (overdue) this.dirtySince = Date.now();
    if (overdue) this.save();
    else this.saveAfter(SAVE_DELAY_MS);
  }

  /**
   * If the text already gives the ratio in the page's words, they follow it.
   * @param {Measurement[]} measurements
   */
  measure(measurements) {
    if (this.isReadOnly) return;
    const before = { ...this.sections };
    const [was, now] = [ratioAmong(this.measurements), ratioAmong(measurements)];
    /** @param {Measurement} ratio */
    const words = (ratio) => `The cardiothoracic ratio is ${ratio.value.toFixed(2)}`;
    const after = was && now ? { ...before, findings: before.findings.replace(words(was), words(now)) } : before;
    this.undoable.push({ before, after, draft: this.draft, measurements: this.measurements });
    this.measurements = measurements;
    this.change(after);
  }

  /**
   * For the addendum, the critical flag and the latest review.
   * @param {Partial<Pick<ReportDocument, "addendum" | "isCritical" | "review" | "isSignedHere" | "sentAddendum">>} values
   */
  set(values) {
    Object.assign(this, values);
    this.notify();
  }

  notify() {
    const { dirty, edit, sent, sentSignature, sentAddendum, givenUp, addendum, isCritical } = this;
    /** @type {StoredState} */
    const kept = { dirty, edit: dirty ? edit : null, sent, sentSignature, sentAddendum, givenUp, addendum, isCritical };
    if (dirty || addendum || isCritical) sessionStorage.setItem(KEY + this.uid, JSON.stringify(kept));
    else sessionStorage.removeItem(KEY + this.uid);
    events.dispatchEvent(new CustomEvent("change", { detail: this }));
  }

  /** @param {number} delay */
  saveAfter(delay) {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.save(), delay);
  }

  /** Saves run one at a time. Resolves when this one has ended, well or not. */
  save() {
    clearTimeout(this.timer);
    this.saving = this.saving.then(async () => {
      if (this.sent) await this.send();
      if (!this.sent) await this.send();
    });
    return this.saving;
  }

  async send() {
    if (!this.dirty || this.conflict) return;
    this.sent ??= { ...this.edit, key: randomId(), given_up: this.givenUp };
    const edit = this.sent;
    this.notify();
    try {
      /** @type {Promise<{ revision: number }>} */
      const reply = post(`/studies/${this.uid}/save`, edit);
      await reply.then(
        ({ revision }) => this.saved(revision, edit),
        (error) => (hasStatus(error, 409) ? this.findConflict() : Promise.reject(error)),
      );
    } catch (error) {
      this.problem = messageOf(error);
      if (hasStatus(error, 404)) events.dispatchEvent(new CustomEvent("gone", { detail: this.uid }));
      if (isUnanswered(error) || hasStatus(error, 429)) this.saveAfter(RETRY_MS);
      else this.sent = null;
    }
    this.notify();
  }

  /**
   * @param {number} revision
   * @param {Pick<Edit, "sections" | "measurements" | "draft_id">} edit
   */
  saved(revision, edit) {
    if (this.signed) return;
    Object.assign(this, { base: revision, problem: "", sent: null, sentSignature: null, givenUp: null });
    this.dirty = !sameContent(edit, this) || edit.draft_id !== this.edit.draft_id;
    if (this.dirty) this.saveAfter(SAVE_DELAY_MS);
    events.dispatchEvent(new Event("saved"));
  }

  async findConflict() {
    /** @type {Study} */
    const theirs = await get(`/studies/${this.uid}`);
    if (theirs.status === "signed") this.update(theirs);
    else if (sameContent(theirs, this) && !this.givenUp) {
      this.saved(theirs.revision, { ...theirs, draft_id: theirs.draft?.id ?? null });
    } else Object.assign(this, { conflict: theirs, problem: "", sent: null, dirty: true });
  }

  /**
   * Either text stays in the history. If theirs is signed, the reader's can only be an addendum.
   * @param {boolean} keepMine
   */
  async resolveConflict(keepMine) {
    const theirs = this.conflict;
    if (!theirs) return; // it went while the reader was comparing the two
    Object.assign(this, { conflict: null, base: theirs.revision, undoable: [] });
    if (theirs.status === "signed") {
      if (keepMine) this.addendum = addedText(this.sections, theirs.sections);
      this.dirty = false;
      return this.update(theirs);
    }
    if (!keepMine) {
      Object.assign(this, { givenUp: this.givenUp ?? { ...this.sections }, draft: theirs.draft, measurements: theirs.measurements });
      this.change(theirs.sections);
    }
    await this.save();
  }

  /**
   * Signs this content, in its turn among the saves. Resolves to true if it is all that is here.
   * @param {Content} content
   * @param {Answers} answers
   */
  sign(content, answers) {
    const signing = this.saving.then(async () => {
      if (!this.sentSignature || !sameContent(this.sentSignature, content)) {
        this.sentSignature = { ...this.edit, ...content, key: randomId() };
      }
      const edit = this.sentSignature;
      try {
        await post(`/studies/${this.uid}/sign`, { edit, ...answers });
      } catch (error) {
        if (!(await this.wasSignedDespite(error, edit))) return false;
      }
      if (this.signed) return !this.addendum;
      if (this.dirty) this.update(await get(`/studies/${this.uid}`));
      else this.set({ isSignedHere: true, isCritical: false });
      return !this.addendum;
    });
    this.saving = signing.catch(() => {}).then(() => this.notify());
    return signing;
  }

  /**
   * @param {unknown} error
   * @param {SentEdit} edit
   */
  async wasSignedDespite(error, { key }) {
    if (!(error instanceof ApiError && error.isUnanswered)) {
      this.sentSignature = null;
      if (!hasStatus(error, 409)) throw error;
      await this.findConflict();
      return false;
    }
    const study = await /** @type {Promise<Study>} */ (get(`/studies/${this.uid}`)).catch(() => null);
    if (study?.revisions.some(({ request_key }) => request_key === key)) return true;
    throw new ApiError(`${error.message} Sign again: the report will not be signed twice.`, error.status);
  }

  /**
   * @param {string} text
   * @param {Answers} answers
   */
  async signAddendum(text, answers) {
    if (this.sentAddendum?.text !== text) this.set({ sentAddendum: { base: this.base, text, key: randomId() } });
    try {
      await post(`/studies/${this.uid}/addendum`, { ...this.sentAddendum, ...answers });
    } catch (error) {
      if (!isUnanswered(error)) this.set({ sentAddendum: null });
      throw error;
    }
    this.addendumSigned();
  }

  addendumSigned() {
    if (!this.sentAddendum) return;
    const addendum = this.addendum.replace(this.sentAddendum.text, "").trimStart();
    this.set({ addendum, sentAddendum: null, isCritical: false });
  }

  get changes() {
    return this.rewriting ? this.wanted : (this.draft?.changes ?? []);
  }

  /**
   * Has the draft rewritten to follow the reader's calls, and carries that into the text.
   * @param {Change[]} changes
   * @param {string} finding
   */
  async rewrite(changes, finding) {
    this.wanted = changes;
    this.touched.add(finding);
    this.rewriting++;
    this.notify();
    try {
      await this.enqueue(async () => {
        if (this.wanted !== changes) return;
        const { edit } = this;
        const changed = [...this.touched];
        /** @type {{ draft: Draft, sections: Sections }} */
        const { draft, sections } = await post(`/studies/${this.uid}/rewrite`, { changes, draft_id: this.draft?.id, edit, changed });
        if (this.wanted !== changes || this.isReadOnly) return;
        if (sameText(edit.sections, this.sections)) this.accept(edit.sections, sections, draft);
        else await this.revise("follow", { draft_id: draft.id, changed }, draft); // the reader typed meanwhile
      });
    } finally {
      if (!--this.rewriting) this.touched.clear();
      this.notify();
    }
  }

  /** @param {string[]} only */
  closeOpenItems(only) {
    return this.enqueue(() => this.revise("close", { only }));
  }

  applyNormalTemplate() {
    return this.enqueue(() => this.revise("normal"));
  }

  async writeImpression() {
    this.concluding++;
    try {
      await this.enqueue(() => {
        // What the reader types into the Impression meanwhile outranks the request.
        const asked = this.sections.impression;
        return this.revise("impression", {}, this.draft, () => this.sections.impression === asked);
      });
    } finally {
      this.concluding--;
    }
  }

  writeRatio() {
    return this.enqueue(() => this.revise("ratio"));
  }

  /** @param {string} text */
  recommend(text) {
    return this.enqueue(async () => {
      if (!this.sections.impression.includes(text)) await this.revise("recommend", { text });
    });
  }

  /**
   * It takes its turn among the saves, as the server adds a revision for the new draft.
   * @param {boolean} children
   */
  async redraft(children) {
    const ask = async () => {
      if (this.dirty && (this.conflict || this.problem)) throw new ApiError("The report is not saved yet, so it cannot be redrafted.", 409);
      /** @type {Study} */
      const study = await post(`/studies/${this.uid}/draft`, { base: this.base, children });
      Object.assign(this, { base: study.revision, draft: study.draft, undoable: [] });
      this.update(study);
      this.useLateDraft();
    };
    this.isRedrafting = true;
    this.notify();
    try {
      await this.enqueue(() => {
        const done = this.save().then(ask);
        this.saving = done.catch(() => {});
        return done;
      });
    } finally {
      this.isRedrafting = false;
      this.notify();
    }
  }

  /** @param {() => Promise<void>} work */
  enqueue(work) {
    const done = this.editing.then(() => (this.isReadOnly ? undefined : work()));
    this.editing = done.catch(() => {});
    return done;
  }

  /**
   * The server works out the new text. If the reader types meanwhile, it is asked again.
   * @param {"follow" | "close" | "normal" | "impression" | "ratio" | "recommend"} action
   */
  async revise(action, more = {}, draft = this.draft, isStillWanted = () => true) {
    let before;
    /** @type {Sections} */
    let after;
    do {
      const { edit } = this;
      before = edit.sections;
      after = await post(`/studies/${this.uid}/${action}`, { edit, ...more });
      if (this.isReadOnly || !isStillWanted()) return;
    } while (!sameText(before, this.sections));
    this.accept(before, after, draft);
  }

  /**
   * @param {Sections} before
   * @param {Sections} after
   * @param {Draft | null} draft
   */
  accept(before, after, draft) {
    if (draft === this.draft && sameText(before, after)) return;
    this.undoable.push({ before, after, draft: this.draft, measurements: this.measurements });
    this.draft = draft;
    this.change(after);
  }

  /** Takes back the last measurement, or rewrite with its call, if nothing was typed since. Returns whether it did. */
  undo() {
    const last = this.undoable.at(-1);
    const isUntouched = last && DRAFTED_SECTIONS.every((name) => last.after[name] === this.sections[name]);
    if (!isUntouched || this.isReadOnly || this.rewriting) return false;
    this.undoable.pop();
    this.draft = last.draft;
    this.measurements = last.measurements;
    this.change({ findings: last.before.findings, impression: last.before.impression });
    return true;
  }
}
