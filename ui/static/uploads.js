// Files, folders and zips on their way in, and the progress of importing and drafting.

import { post, request, setup } from "./api.js";
import { $, $as, fill, h, root, showDialog, toast } from "./dom.js";
import { messageOf } from "./format.js";

/** @import { Film, ImportResult } from "./types.js" */

/** @typedef {{ name: string, open: () => File | Promise<File>, onDisc?: boolean }} Upload */

const POLL_MS = 400;
const STUDIES_A_REQUEST = 500;

/** @param {string} path */
const isSystemFile = (path) => /(^|\/)(\.|__MACOSX\/|thumbs\.db$|desktop\.ini$)/i.test(path);

let importing = { done: 0, total: 0 };
let drafting = { left: 0, total: 0 };

export function showProgress(queued = drafting.left) {
  drafting = { left: queued, total: queued && Math.max(drafting.total, queued) };
  const { done, total } = importing.total
    ? importing
    : { done: drafting.total - drafting.left, total: drafting.total };
  $("#progress").hidden = !total;
  Object.assign($("#progress progress"), { value: done, max: total || 1 });
  fill($("#progress span"), `${importing.total ? "Importing" : "Drafting"} ${done + 1} of ${total}`);
}

/**
 * Yields each file under a dropped file or folder.
 * @param {FileSystemEntry} entry
 * @returns {AsyncGenerator<Upload>}
 */
async function* filesUnder(entry) {
  if (entry.isFile) {
    const file = /** @type {FileSystemFileEntry} */ (entry);
    yield { name: entry.fullPath.slice(1), open: () => new Promise((...to) => file.file(...to)) };
    return;
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  /** @returns {Promise<FileSystemEntry[]>} */
  const nextBatch = () => new Promise((...to) => reader.readEntries(...to));
  for (let batch = await nextBatch(); batch.length; batch = await nextBatch()) {
    for (const child of batch) yield* filesUnder(child);
  }
}

/** @param {File} file */
const chosenFile = (file) => ({ name: file.webkitRelativePath || file.name, open: () => file });

/**
 * Marks what lies beside or below a DICOMDIR, unless the DICOMDIR is all there is.
 * @template {{ name: string }} T
 * @param {T[]} files
 */
function markDiscs(files) {
  const discs = files
    .flatMap(({ name }) => name.match(/^(.*\/|)dicomdir\.?(;1)?$/i)?.[1] ?? [])
    .filter((disc) => files.filter(({ name }) => name.startsWith(disc)).length > 1);
  return files.map((file) => ({ ...file, onDisc: discs.some((disc) => file.name.startsWith(disc)) }));
}

/**
 * @param {Upload} upload
 * @returns {Promise<ImportResult[]>}
 */
async function send({ name, open, onDisc }) {
  try {
    const body = await open();
    if (body.size > setup.upload_limit) {
      throw new Error(`The file is larger than ${(setup.upload_limit / 2 ** 20).toLocaleString("en")} MB.`);
    }
    const headers = { "X-File-Name": encodeURIComponent(name.toWellFormed()), "X-On-Disc": String(Boolean(onDisc)) };
    return await (await request("/films", { method: "POST", headers, body })).json();
  } catch (error) {
    return [{ file: name, outcome: "turned away", reason: messageOf(error) }];
  }
}

/**
 * Resolves, once the model has seen them all, to the new films that got no draft.
 * @param {ImportResult[]} results
 */
async function withoutDrafts(results) {
  const uids = [...new Set(results.flatMap(({ outcome, study }) => (outcome === "stored" ? study : [])))];
  const films = [];
  while (uids.length) {
    /** @type {Pick<Film, "state" | "reason">[]} */
    const some = await post("/undrafted", uids.slice(0, STUDIES_A_REQUEST));
    if (some.some((film) => film.state === "queued")) await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    else {
      films.push(...some);
      uids.splice(0, STUDIES_A_REQUEST);
    }
  }
  return films;
}

/** @param {ImportResult[]} results */
async function showSummary(results) {
  /** @param {string} outcome */
  const count = (outcome) => results.filter((result) => result.outcome === outcome).length;
  const others = { duplicate: "already here", skipped: "on the disc skipped (not DICOM films)" };
  const counts = Object.entries(others).map(([outcome, words]) => count(outcome) && `, ${count(outcome)} ${words}`);
  const summary = `${count("stored")} added${counts.filter(Boolean).join("")}.`;
  const rejected = results.filter((result) => result.outcome === "turned away");
  const rows = rejected.map(({ file, reason }) => h("p", {}, h("b", {}, file), h("br"), reason));
  if (rejected.length) showDialog(`${rejected.length} turned away`, [h("p", { class: "hint" }, summary), rows]);
  else toast(summary);
  // This can come much later, so it must not take the keys from a reader who has begun.
  const refused = await withoutDrafts(results);
  const reasons = new Set(refused.map(({ reason }) => reason));
  const why = reasons.size === 1 ? refused[0].reason : "The worklist gives each reason.";
  if (refused.length) toast(`${summary} No draft for ${refused.length}. ${why}`);
}

/**
 * `onStored` hears of each file that is now in the store.
 * @param {(uid: string, isAlone: boolean) => void} onStored
 */
export function acceptUploads(onStored) {
  /**
   * @template {{ name: string }} T
   * @param {T[]} files
   * @param {(file: T) => Promise<ImportResult[]>} sender
   */
  async function upload(files, sender) {
    files = markDiscs(files.filter(({ name }) => !isSystemFile(name)));
    files.sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
    importing.total += files.length;
    const results = [];
    for (const file of files) {
      showProgress();
      const fresh = await sender(file);
      results.push(...fresh);
      importing.done++;
      const stored = fresh.find((result) => result.study);
      if (stored?.study) onStored(stored.study, files.length === 1 && fresh.length === 1);
    }
    if (importing.done === importing.total) importing = { done: 0, total: 0 };
    showProgress();
    showSummary(results);
  }

  for (const [button, selector] of [["#add-files", "#file-input"], ["#add-folder", "#folder-input"]]) {
    const input = $as(selector, HTMLInputElement);
    $(button).onclick = () => input.click();
    input.onchange = () => {
      upload([...(input.files ?? [])].map(chosenFile), send);
      input.value = "";
    };
  }
  $("#try-example").onclick = () =>
    upload([{ name: "example" }], () =>
      request("/examples", { method: "POST" }).then(
        (reply) => reply.json(),
        (error) => [{ file: "The example", outcome: "turned away", reason: error.message }],
      ),
    );

  /** @param {DragEvent} event */
  const holdsFiles = (event) => event.dataTransfer?.types.includes("Files");
  root.ondragover = (event) => {
    if (!holdsFiles(event)) return;
    event.preventDefault();
    root.classList.add("dropping");
  };
  root.ondragleave = () => root.classList.remove("dropping");
  root.ondrop = async (event) => {
    if (!holdsFiles(event)) return;
    event.preventDefault();
    root.classList.remove("dropping");
    // The browser empties the drop once this handler first waits.
    const items = [...(event.dataTransfer?.items ?? [])].filter((item) => item.kind === "file");
    const entries = items.map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
    const files = [];
    for (const entry of entries) {
      if (entry instanceof File) files.push(chosenFile(entry));
      else if (entry) files.push(...(await Array.fromAsync(filesUnder(entry))));
    }
    upload(files, send);
  };
}
