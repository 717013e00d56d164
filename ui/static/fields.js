// Places in square brackets that a macro or a recommendation leaves for the reader to fill in.

const FIELD = /\[[^\][\n]{0,80}\]/g;

/** @param {string} text */
export const hasField = (text) => text.search(FIELD) >= 0;

/**
 * Selects the first field within a part of the text, or the last. Returns whether there was one.
 * @param {HTMLTextAreaElement} area
 * @param {number} from
 * @param {number} to
 */
export function selectField(area, from, to, last = false) {
  const field = [...area.value.slice(from, to).matchAll(FIELD)].at(last ? -1 : 0);
  if (field) area.setSelectionRange(from + field.index, from + field.index + field[0].length);
  return Boolean(field);
}

/**
 * Tab goes to the next field, and Shift+Tab to the one before. Past the last, it leaves the text as usual.
 * @param {HTMLTextAreaElement} area
 * @param {KeyboardEvent} event
 */
export function stepField(area, event) {
  if (event.key !== "Tab" || event.isComposing || event.altKey || event.ctrlKey || event.metaKey || area.readOnly) return;
  const { selectionStart: start, selectionEnd: end } = area;
  if (selectField(area, event.shiftKey ? 0 : end, event.shiftKey ? start : area.value.length, event.shiftKey)) event.preventDefault();
}

/**
 * Enter on a selected field keeps the words in it, as with "[6 to 8] weeks", and goes to the next.
 * @param {HTMLTextAreaElement} area
 * @param {KeyboardEvent} event
 */
export function acceptField(area, event) {
  if (event.key !== "Enter" || event.isComposing || event.ctrlKey || event.metaKey || area.readOnly) return;
  const selected = area.value.slice(area.selectionStart, area.selectionEnd);
  if (selected.length < 3 || selected.match(FIELD)?.[0] !== selected) return;
  event.preventDefault();
  typeInto(area, selected.slice(1, -1));
  selectField(area, area.selectionEnd, area.value.length);
}

/**
 * As if it were typed, so that the browser's undo takes it back.
 * @param {HTMLTextAreaElement} area
 * @param {string} text
 */
export function typeInto(area, text) {
  area.focus();
  if (document.execCommand("insertText", false, text)) return;
  area.setRangeText(text, area.selectionStart, area.selectionEnd, "end");
  area.dispatchEvent(new Event("input", { bubbles: true }));
}
