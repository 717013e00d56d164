// Keyboard shortcuts. One table drives both the keys and the help dialog.

import { find, h, showDialog } from "./dom.js";

/**
 * @typedef {[keys: string[], description: string, action?: (indexOfKey: number) => unknown]} Shortcut
 * @typedef {Record<string, Shortcut[]>} Shortcuts by the title of their group
 */

/** @type {Record<string, string>} */
const ARROWS = { ArrowDown: "↓", ArrowUp: "↑", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };

/** An action returns this when the key should do what it usually does. */
export const LEFT_TO_BROWSER = Symbol();

/** @param {KeyboardEvent} event */
function chordOf(event) {
  const control = event.ctrlKey || event.metaKey;
  // With Alt, a Mac reports the accented character instead of the key.
  const key = event.altKey && /^Key/.test(event.code) ? event.code.slice(3) : event.key;
  const name = ARROWS[key] ?? (key.length === 1 ? key.toUpperCase() : key);
  const shift = event.shiftKey && /^[A-Z]$/.test(name);
  return [control && "Ctrl", event.altKey && "Alt", shift && "Shift", name].filter(Boolean).join("+");
}

/** @param {Shortcuts} groups */
export function bindKeys(groups) {
  const rows = Object.values(groups).flat();
  document.addEventListener("keydown", (event) => {
    if (!event.key || event.isComposing || find("dialog[open]")) return;
    const target = /** @type {Element} */ (event.target);
    const chord = chordOf(event);
    const typing = target.matches("textarea, select, input:not([type=range])");
    const sliding = target.matches("[type=range]") && event.key.startsWith("Arrow");
    if (sliding || (typing && !/^(Ctrl\+|Alt\+|Esc)/.test(chord))) return;
    // In the search box, a chord is not meant for the open report.
    if (typing && !target.closest("#reporting") && !/^(Esc|Alt\+[↓↑])$/.test(chord)) return;
    const row = rows.find(([keys, , action]) => action && keys.includes(chord));
    if (!row?.[2]) return;
    // A held key must not sign one study after another, or answer one suggestion after another.
    const isHeld = event.repeat && /^(Ctrl\+Enter|Alt\+[GIUM]|Delete|Backspace|(Alt\+)?[AX])$/.test(chord);
    if (isHeld || row[2](row[0].indexOf(chord)) !== LEFT_TO_BROWSER) event.preventDefault();
  });
}

/** @param {Shortcuts} groups */
export function showHelp(groups) {
  /** @param {Shortcut} shortcut */
  const row = ([keys, description]) =>
    h("tr", {}, h("td", {}, keys.map((key) => h("kbd", {}, key))), h("td", {}, description));
  /** @param {[string, Shortcut[]]} group */
  const group = ([title, rows]) => h("div", {}, h("h2", {}, title), h("table", {}, rows.map(row)));
  showDialog("Shortcuts", [
    h("p", { class: "hint" }, "Chords work while you type. For single keys, press Esc first."),
    h("div", { class: "columns help" }, Object.entries(groups).map(group)),
  ]);
}
