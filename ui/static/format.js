// Words and numbers as the reader sees them.

/** @import { DraftedSection, Section } from "./types.js" */

/** @type {Section[]} */
export const SECTIONS = ["indication", "technique", "comparison", "findings", "impression"];
/** @type {DraftedSection[]} */
export const DRAFTED_SECTIONS = ["findings", "impression"];

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {number} share */
export const percent = (share) => `${Math.round(share * 100)}%`;

/** @param {string} date */
export const dicomDate = (date) => date.replace(/^(\d{4})[./]?(\d\d)[./]?(\d\d)$/, "$1-$2-$3");

/** @param {...(string | number | false | null | undefined)} parts */
export const joined = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {string} iso */
export const moment = (iso) =>
  new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
