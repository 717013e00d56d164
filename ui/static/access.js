// Who is here: logging in again and out, the audit log, and erasing a study.

import { get, post, session, setup } from "./api.js";
import { discardUnsavedText, holdsUnsavedText, unsavedDocuments } from "./document.js";
import { $, closeDialogs, fill, h, isDemo, root, showDialog } from "./dom.js";
import { capitalised, moment } from "./format.js";

/** @import { ReportDocument } from "./document.js" */
/** @import { AuditEvent, Study } from "./types.js" */

const LOG_OUT_MS = 3000;
const otherTabs = new BroadcastChannel("cxrcap logout");
// It takes this page's place, and so all that the page holds, while the login form is out of reach.
const OFFLINE_PAGE = `<!doctype html><html lang="en"><meta charset="utf-8"><title>Logged out · cxrcap</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<body style="margin: 40vh 16px 0; text-align: center; background: #0b0e12; color: #d9e0e8; font: 15px system-ui">
<h1>You are logged out</h1><p>The server cannot be reached. The login form will come when it is back.</p>
<script>
  const tell = () => fetch("${location.origin}/logout", { method: "POST" });
  const leave = (reply) => reply.ok && location.replace("${location.origin}/login");
  setInterval(() => tell().then(leave, () => {}), ${LOG_OUT_MS});
</script>`;

let leaving = false;
export const isLeaving = () => leaving;

function goToLogin() {
  leaving = true;
  location.assign(`/login${location.hash}`);
}

/** @param {Event} event */
async function askToLogIn(event) {
  const reason = /** @type {CustomEvent<string>} */ (event).detail;
  if (leaving) return;
  root.classList.add("locked");
  closeDialogs();
  const note = holdsUnsavedText() && " Your unsaved text stays in this tab, and is saved once you are back.";
  await showDialog("Log in again", h("p", {}, reason, note), [h("button", { class: "primary" }, "Log in")]);
  goToLogin();
}

async function logOut() {
  root.classList.add("locked"); // at once: the reader may walk away from a save that hangs
  await Promise.allSettled(unsavedDocuments().map((report) => report.save()));
  if (holdsUnsavedText()) {
    const buttons = [h("button", { class: "primary" }, "Stay"), h("button", { value: "go" }, "Discard it and log out")];
    const text = "A report has text that is not saved, or an addendum that is not signed.";
    if (!(await showDialog("Log out?", h("p", {}, text), buttons))) return root.classList.remove("locked");
  }
  leaving = true;
  // With this, the server ends the login at the browser's next request, whenever that is.
  // biome-ignore lint/suspicious/noDocumentCookie: cookieStore is missing on plain HTTP
  document.cookie = "cxrcap_logged_out=1; path=/; samesite=lax";
  otherTabs.postMessage(null);
  discardUnsavedText();
  history.replaceState(null, "", "/");
  const reply = await fetch("/logout", { method: "POST", signal: AbortSignal.timeout(LOG_OUT_MS) }).catch(() => null);
  location.replace(reply?.ok ? "/login" : URL.createObjectURL(new Blob([OFFLINE_PAGE], { type: "text/html" })));
}

async function auditTable(uid = "") {
  /** @type {AuditEvent[]} */
  const events = await get(`/audit?study=${uid}`);
  /** @param {"th" | "td"} cell @param {...string} texts */
  const row = (cell, ...texts) => h("tr", {}, texts.map((text) => h(cell, {}, text)));
  /** @param {AuditEvent} event */
  const rowOf = ({ created_at, actor, action, study, detail }) =>
    row("td", moment(created_at), actor, capitalised(action), study.slice(0, 8), detail);
  return h("table", { class: "audit" }, row("th", "When", "Who", "What", "Study", ""), events.map(rowOf));
}

async function showAudit() {
  const hint = "The latest events. The command “cxrcap audit” prints them all.";
  await showDialog("Audit log", [h("p", { class: "hint" }, hint), await auditTable()]);
}

/** @param {ReportDocument} report */
export const showAuditOf = async (report) =>
  showDialog(`Audit log of ${report.study.name}`, await auditTable(report.uid));

/**
 * Resolves to true once the study is gone.
 * @param {ReportDocument} report
 */
export async function erase(report) {
  /** @type {Study} */
  const { deliveries } = await get(`/studies/${report.uid}`); // the page's own may be seconds old
  const wasSent = deliveries.some((one) => one.stored_at);
  const unsent = deliveries.find((one) => !one.stored_at);
  const answer = await showDialog(
    `Erase the study of ${report.study.name}?`,
    [
      h("p", {}, "Its films, drafts, edits and signed report go for good."),
      unsent && h("p", { class: "danger" }, `Its ${unsent.is_addendum ? "addendum" : "report"} has not reached the PACS. Erasing cancels it.`),
      !isDemo && h("p", { class: "hint" }, `Backups and exports${wasSent ? ", and the PACS," : ""} keep their copies.`),
      h("label", {}, "Type “erase” to confirm", h("input", { required: "", pattern: "erase", autocomplete: "off", autofocus: "" })),
    ],
    [h("button", { class: "danger", value: "erase" }, "Erase"), h("button", { formnovalidate: "" }, "Keep it")],
  );
  if (answer) await post(`/studies/${report.uid}/erase`);
  return Boolean(answer);
}

session.addEventListener("ended", askToLogIn, { once: true });
otherTabs.onmessage = () => session.dispatchEvent(new CustomEvent("ended", { detail: "You have logged out." }));
fill($("#reader"), setup.reader);
Object.assign($("#log-out"), { hidden: !setup.can_log_out, onclick: logOut });
Object.assign($("#show-audit"), { hidden: !setup.is_admin || isDemo, onclick: showAudit });
$("#local-only").hidden = isDemo || setup.is_shared;
fill($("#demo-minutes"), String(setup.demo_minutes));
