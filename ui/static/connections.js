// The PACS, the receiver and the watched folder: what did not get through. And exports.

import { get, post, request, setup } from "./api.js";
import { $, fill, h, showDialog, toast } from "./dom.js";
import { joined, moment } from "./format.js";

/** @import { ReportDocument } from "./document.js" */
/** @import { ConnectionStatus, ConnectionSummary, Delivery } from "./types.js" */

const KINDS = { sr: "DICOM SR", "dicom-pdf": "DICOM PDF", overlay: "Heat maps" };
const AUTO_SEND = {
  all: "Every signed DICOM study is sent.",
  received: "Studies from the receiver or the folder are sent when signed; uploads only on request.",
  none: "Reports are sent only on request.",
};
const REFRESH_MS = 1500;

/**
 * @param {string} label
 * @param {EventListener} onclick
 */
const button = (label, onclick) => h("button", { type: "button", onclick }, label);

/** @param {Delivery} delivery */
const nameOf = ({ kind, is_addendum }) => KINDS[kind] + (is_addendum ? " of an addendum" : "");

/** @param {Delivery} delivery */
function stateOf({ state, problem, stored_at }) {
  const [stored, again] = stored_at ? [`Stored ${moment(stored_at)}. `, " again"] : ["", ""];
  if (state === "failed") return `${stored}Not sent${again}`;
  return stored + (problem ? `Not sent${again} yet, retrying` : `Sending${again}`);
}

/** @param {ConnectionSummary} summary */
export function showConnectionSummary({ waiting, delayed, failed, turned_away, problems }) {
  const trouble = joined(
    delayed + failed && `${delayed + failed} not sent`,
    turned_away && `${turned_away} not imported`,
    problems.length && "paused",
  );
  const opener = $("#show-connections");
  opener.hidden = !(setup.connected || trouble || waiting);
  opener.classList.toggle("danger", Boolean(trouble));
  fill(opener, joined("Connections", trouble || (waiting && "sending")));
}

/**
 * @param {ConnectionStatus} status
 * @param {(path: string, content?: object) => void} act
 */
function statusOf(status, act) {
  const { receiver, senders, folder, pacs, unsent, rejections } = status;
  /** @param {string} label @param {string | null} text */
  const line = (label, text) => h("p", {}, h("b", {}, `${label}: `), text ?? "off");
  /** @param {string} title @param {string | null} detail */
  const entry = (title, detail) => h("p", {}, h("b", {}, title), h("br"), detail);
  const gets = status.pacs_gets.map((kind) => KINDS[kind]).join(", ");
  const ids = rejections.map(({ id }) => id);
  return [
    status.problems.map((problem) => h("p", { class: "danger" }, problem)),
    line("DICOM receiver", receiver && `${receiver}, from ${senders.join(", ")}`),
    line("Watched folder", folder),
    line("PACS", pacs && `${pacs} gets ${gets}. ${AUTO_SEND[status.auto_send]}`),
    (pacs || unsent.length > 0) && h("h2", {}, "Outbox"),
    pacs && !unsent.length && h("p", { class: "hint" }, "Nothing is waiting."),
    unsent.map((one) =>
      entry(
        joined(one.name, nameOf(one)),
        joined(stateOf(one), one.problem, one.tried_at && `Last tried ${moment(one.tried_at)}`),
      ),
    ),
    pacs && unsent.length > 0 && h("p", {}, button("Try again now", () => act("/outbox/retry"))),
    ids.length > 0 && [
      h("h2", {}, "Not imported"),
      rejections.map((one) => entry(joined(one.source, moment(one.created_at), one.name), one.reason)),
      h("p", {}, button("Clear this list", () => act("/rejections/clear", ids))),
    ],
  ];
}

export async function showConnections() {
  const body = h("div", { id: "connections" });
  let drawn = "";
  async function refresh() {
    /** @type {ConnectionStatus} */
    const status = await get("/connections");
    showConnectionSummary(status);
    const state = JSON.stringify(status);
    if (state !== drawn) fill(body, statusOf(status, act));
    drawn = state;
  }
  /** @param {string} path @param {object} [content] */
  const act = (path, content) => post(path, content).then(refresh);
  await refresh();
  const timer = setInterval(() => refresh().catch(() => {}), REFRESH_MS);
  await showDialog("Connections", body);
  clearInterval(timer);
}

/** @param {ReportDocument} report */
async function sendToPacs(report) {
  await post(`/studies/${report.uid}/send`);
  await report.refresh();
}

let drawnDelivery = "";

/**
 * One line under the signatures.
 * @param {ReportDocument} report
 */
export function showDelivery(report) {
  const { deliveries, identity } = report.study;
  const state = JSON.stringify([report.uid, report.signed, deliveries]);
  if (state === drawnDelivery) return;
  drawnDelivery = state;
  const neverStored = deliveries.filter((one) => !one.stored_at);
  const unsent = neverStored.length ? neverStored : deliveries.filter((one) => one.state !== "sent");
  const worst = unsent.find((one) => one.state === "failed") ?? unsent.find((one) => one.problem) ?? unsent[0];
  const lastSent = deliveries.map((one) => one.stored_at).sort().at(-1);
  let text = lastSent ? `Stored in the PACS, ${moment(lastSent)}` : "Not sent to the PACS";
  if (worst) text = `PACS, ${nameOf(worst)}: ${stateOf(worst)}. ${worst.problem}`;
  else if (!identity.study_uid) text += ": the film came with no DICOM study.";
  const label = worst ? worst.problem && "Try again" : deliveries.length ? "Send again" : "Send";
  const line = $("#delivery");
  line.hidden = !report.signed || !(setup.pacs || deliveries.length);
  line.classList.toggle("danger", Boolean(worst?.problem));
  const offer = setup.pacs && identity.study_uid && label;
  fill(line, h("span", { class: "grow" }, text), offer && button(label, () => sendToPacs(report)));
}

/**
 * The server's copy of the report. Call `requireSameOnServer` first.
 * @param {ReportDocument} report
 * @param {string} form
 */
export const exported = (report, form) => request(`/studies/${report.uid}/export/${form}`);

/**
 * @param {ReportDocument} report
 * @param {string} form
 */
export async function download(report, form) {
  const reply = await exported(report, form);
  const href = URL.createObjectURL(await reply.blob());
  h("a", { href, download: reply.headers.get("Content-Disposition")?.split('"')[1] }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

/** @param {ReportDocument} report */
export async function showExports(report) {
  const hasMaps = report.study.agreed_findings.length > 0;
  const forms = [
    ["sr", KINDS.sr, "A structured report in the film's study."],
    ["dicom-pdf", KINDS["dicom-pdf"], "The PDF as a DICOM object in the film's study."],
    ["fhir", "FHIR", "An R4 DiagnosticReport, as JSON."],
    ["overlay", KINDS.overlay, "A DICOM image for each finding that the model drafted and you kept."],
  ];
  /** @param {string[]} form */
  const row = ([value, label, hint]) => [
    h("button", { value, disabled: value === "overlay" && !hasMaps && "" }, label),
    h("span", { class: "hint" }, hint),
  ];
  const form = await showDialog(`Export the report of ${report.study.name}`, h("div", { class: "exports" }, forms.map(row)));
  if (form) await download(report, form).then(() => toast("Exported."));
}
