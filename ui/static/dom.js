// Building elements. Strings always become text nodes, never markup.

/**
 * @typedef {Node | string | number | false | null | undefined | Children} Child
 * @typedef {{ length: number, [index: number]: Child }} Children
 * @typedef {Record<string, string | number | boolean | null | undefined | EventListener>} Attributes
 */

/**
 * For a value that the caller knows to be there.
 * @template T
 * @param {T | null | undefined} value
 */
export function required(value, name = "A value") {
  if (value === null || value === undefined) throw new Error(`${name} is missing.`);
  return value;
}

/** @param {string} selector */
export const $$ = (selector) => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(`#cxrcap ${selector}`)]);

/**
 * @param {string} selector
 * @returns {HTMLElement | null}
 */
export const find = (selector) => document.querySelector(`#cxrcap ${selector}`);

/** @param {string} selector */
export const $ = (selector) => required(find(selector), selector);

/**
 * @template {HTMLElement} T
 * @param {string} selector
 * @param {new () => T} type
 */
export function $as(selector, type) {
  const element = $(selector);
  if (element instanceof type) return element;
  throw new Error(`${selector} is no ${type.name}.`);
}

/** @param {string} selector */
export const focusIsIn = (selector) => Boolean(document.activeElement?.matches(selector));

export const root = /** @type {HTMLElement} */ (document.querySelector("#cxrcap"));
export const isDemo = Boolean(root.closest(".demo"));

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (child instanceof Node) return [child];
  return child || child === 0 ? [String(child)] : [];
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...nodesOf(children));
  return element;
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Child} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (name.startsWith("aria-")) element.setAttribute(name, String(value));
    else if (value !== false && value != null) element.setAttribute(name, String(value));
  }
  return fill(element, children);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export const h = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {Element} button */
export const isPressed = (button) => button.getAttribute("aria-pressed") === "true";

/**
 * @param {Element} button
 * @param {boolean} pressed
 */
export const setPressed = (button, pressed) => button.setAttribute("aria-pressed", String(pressed));

/** @type {number | undefined} */
let toastTimer;

/** @param {string} message */
export function toast(message) {
  fill($("#toast"), message).hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), 2000 + 60 * message.length);
}

export function closeDialogs() {
  for (const dialog of root.querySelectorAll("dialog")) dialog.close("");
}

/**
 * Shows a modal dialog. Resolves to the value of the button that closed it, or "".
 * @param {string} title
 * @param {Child} body
 * @param {Child} buttons
 * @returns {Promise<string>}
 */
export function showDialog(title, body, buttons = [h("button", {}, "Close")]) {
  const form = h(
    "form",
    { method: "dialog" },
    h("h1", {}, title),
    h("div", { class: "body" }, body),
    h("footer", { class: "row" }, buttons),
  );
  const dialog = h("dialog", {}, form);
  root.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue);
    }),
  );
}
