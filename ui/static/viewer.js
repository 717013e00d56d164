// One film: window and level, zoom, pan, turns and its overlay, all in the browser.

import { levelsOf } from "./api.js";
import { fill, h, required } from "./dom.js";
import { joined, messageOf } from "./format.js";
import { fromView, sizeOf, toView } from "./geometry.js";
import { HEAT_SIDE, paintHeat } from "./heatmap.js";
import { Measurements, NO_ANNOTATIONS } from "./measurements.js";

/** @import { Annotations } from "./measurements.js" */
/** @import { Film, PackedMap, Point, Study } from "./types.js" */

/** @typedef {"window" | "pan" | "ruler" | "ratio"} Tool */

const LEVELS = 65536;
const RETRY_MS = { first: 1000, longest: 15_000 };
const CLICK_PIXELS = 4; // a hand moves this much in a click
const REACH_PIXELS = { mouse: 8, touch: 20 }; // of a line's end

export class Viewer {
  /** @type {Tool} */
  static tool = "window";
  /** @type {Film | null} */
  film = null;
  /** @type {Uint16Array | null} */
  levels = null;
  /** @type {ImageData | null} */
  image = null;
  centre = 0;
  width = 1;
  zoom = 1;
  focus = { x: 0.5, y: 0.5 };
  inverted = false;
  orientation = { turns: 0, flipped: false };
  /** @type {((event: PointerEvent) => void) | null} */
  onDrag = null;
  measurements = new Measurements();
  /** @type {Map<number, PointerEvent>} */
  pointers = new Map(); // where each finger on the film is

  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    this.canvas = h("canvas", { class: "film" });
    this.heat = h("canvas", { class: "heat", width: HEAT_SIDE, height: HEAT_SIDE, hidden: "" });
    // Film and overlay fill one box, so no zoom or shape can put them out of register.
    this.filmBox = h("div", { class: "film-box", hidden: "" }, this.canvas, this.heat);
    this.caption = h("div", { class: "caption", hidden: "" });
    this.readout = h("div", { class: "readout" });
    this.identity = h("div", { class: "identity" });
    const layers = [this.filmBox, this.measurements.element, this.caption, this.readout];
    this.viewport = h("div", { class: "port" }, layers);
    fill(root, this.identity, this.viewport);

    this.viewport.addEventListener("pointerdown", (event) => this.press(event));
    this.viewport.addEventListener("pointermove", (event) => this.move(event));
    this.viewport.addEventListener("lostpointercapture", (event) => this.release(event));
    this.viewport.addEventListener("contextmenu", (event) => event.preventDefault());
    this.viewport.addEventListener("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaMode ? event.deltaY * 30 : event.deltaY;
      this.zoomBy(Math.exp(-pixels / 500), this.pointer(event));
    });
    new ResizeObserver(() => this.place()).observe(this.viewport);
  }

  /** The old film goes at once: it must never stand under a new name. */
  clear() {
    this.film = this.levels = null;
    this.filmBox.hidden = true;
    this.measurements.clearUnkept();
    this.measurements.annotations = NO_ANNOTATIONS;
    delete this.root.dataset.film;
    this.overlay(null);
    for (const part of [this.identity, this.readout, this.measurements.element]) fill(part);
  }

  /**
   * @param {Study} study
   * @param {Film} film
   * @param {string} [tag]
   */
  async show(study, film, tag, retryMs = RETRY_MS.first) {
    if (retryMs === RETRY_MS.first) this.clear(); // a further try keeps the film's annotations
    this.film = film;
    const details = study.identity_line || "No patient details in this file";
    fill(this.identity, tag && h("mark", {}, tag), h("b", {}, study.name), h("span", {}, details));
    fill(this.readout, "Loading the film…");
    const levels = await levelsOf(film).catch((error) => new Error(messageOf(error)));
    if (this.film !== film) return;
    if (levels instanceof Error) {
      fill(this.readout, `The film cannot be shown. ${levels.message} Trying again…`);
      const again = () => this.show(study, film, tag, Math.min(2 * retryMs, RETRY_MS.longest));
      setTimeout(() => this.film === film && !this.levels && again(), retryMs);
      return;
    }
    this.levels = levels;
    if (this.image?.width !== film.columns || this.image.height !== film.rows) {
      Object.assign(this.canvas, { width: film.columns, height: film.rows });
      this.image = new ImageData(film.columns, film.rows);
    }
    this.reset();
    this.filmBox.hidden = false;
    this.root.dataset.film = film.id;
  }

  reset() {
    if (!this.film || !this.levels) return;
    const [black, white] = this.film.window;
    Object.assign(this, { centre: (black + white) / 2, width: Math.max(white - black, 1) });
    Object.assign(this, { zoom: 1, focus: { x: 0.5, y: 0.5 }, inverted: false, orientation: { turns: 0, flipped: false } });
    this.measurements.clearUnkept();
    this.paint();
  }

  invert() {
    this.inverted = !this.inverted;
    this.paint();
  }

  /** A quarter turn clockwise on the screen, which under a flip is anticlockwise on the film. */
  turn() {
    const { turns, flipped } = this.orientation;
    this.orientation = { turns: (turns + (flipped ? 3 : 1)) % 4, flipped };
    this.focus = { x: 1 - this.focus.y, y: this.focus.x };
    this.place();
  }

  flip() {
    this.orientation = { ...this.orientation, flipped: !this.orientation.flipped };
    this.focus = { x: 1 - this.focus.x, y: this.focus.y };
    this.place();
  }

  /** @param {Annotations} annotations */
  annotate(annotations) {
    this.measurements.annotations = annotations;
    this.place();
  }

  /** @param {PackedMap | null | undefined} packed */
  overlay(packed, caption = "") {
    if (packed) paintHeat(this.heat, packed);
    this.heat.hidden = this.caption.hidden = !packed;
    fill(this.caption, caption);
  }

  paint() {
    const { levels, image } = this;
    if (!levels || !image) return;
    const colours = new Uint32Array(LEVELS);
    for (let level = 0; level < LEVELS; level++) {
      const shade = Math.min(Math.max((level - this.centre) / this.width + 0.5, 0), 1);
      colours[level] = 0xff000000 | (0x010101 * Math.round(255 * (this.inverted ? 1 - shade : shade)));
    }
    const pixels = new Uint32Array(image.data.buffer);
    for (let index = 0; index < levels.length; index++) pixels[index] = colours[levels[index]];
    this.canvas.getContext("2d")?.putImageData(image, 0, 0);
    this.place();
  }

  /** Where the film lies in the viewport, with `focus` at its centre. */
  get box() {
    const [across, down] = sizeOf(required(this.film, "The film"));
    const aspect = this.orientation.turns % 2 ? down / across : across / down;
    const { clientWidth, clientHeight } = this.viewport;
    const width = this.zoom * Math.min(clientWidth, clientHeight * aspect);
    const height = width / aspect;
    const left = clientWidth / 2 - this.focus.x * width;
    return { width, height, left, top: clientHeight / 2 - this.focus.y * height };
  }

  place() {
    if (!this.film || !this.levels) return;
    const { box, orientation } = this;
    const { turns, flipped } = orientation;
    // The element turns about its centre, so it is laid out unturned, around the same centre.
    const [width, height] = turns % 2 ? [box.height, box.width] : [box.width, box.height];
    const unturned = { width, height, left: box.left + (box.width - width) / 2, top: box.top + (box.height - height) / 2 };
    for (const [name, value] of Object.entries(unturned)) this.filmBox.style.setProperty(name, `${value}px`);
    this.filmBox.style.transform = turns || flipped ? `scaleX(${flipped ? -1 : 1}) rotate(${90 * turns}deg)` : "";
    /** @param {Point} point @returns {Point} */
    const toScreen = (point) => {
      const [x, y] = toView(point, orientation);
      return [box.left + x * box.width, box.top + y * box.height];
    };
    this.measurements.draw(this.film, toScreen);
    /** @param {number} levels */
    const share = (levels) => Math.round((100 * levels) / LEVELS);
    const state = joined(
      this.film.view,
      `W ${share(this.width)}% L ${share(this.centre)}%`,
      `${this.zoom.toFixed(1)}×`,
      this.inverted && "Inverted",
      turns && `Turned ${90 * turns}°`,
      Viewer.tool === "ratio" && this.measurements.ratioHint,
    );
    fill(this.readout, flipped && [h("mark", {}, "Flipped left to right"), " "], state);
  }

  /**
   * The pointer's place on the film as it is shown, as fractions.
   * @param {{ clientX: number, clientY: number }} event
   */
  pointer({ clientX, clientY }) {
    const { left, top, width, height } = this.filmBox.getBoundingClientRect();
    return { x: (clientX - left) / width, y: (clientY - top) / height };
  }

  /**
   * Its place on the film as it was given, and never outside it.
   * @param {PointerEvent} event
   */
  pointOnFilm(event) {
    const { x, y } = this.pointer(event);
    return fromView([Math.min(Math.max(x, 0), 1), Math.min(Math.max(y, 0), 1)], this.orientation);
  }

  /** @param {PointerEvent} event */
  handleUnder({ clientX, clientY, pointerType }) {
    const { left, top } = this.viewport.getBoundingClientRect();
    return this.measurements.handleAt([clientX - left, clientY - top], REACH_PIXELS[pointerType === "touch" ? "touch" : "mouse"]);
  }

  /** @param {number} factor */
  zoomBy(factor, anchor = this.focus) {
    if (!this.levels) return;
    const zoom = Math.min(Math.max(this.zoom * factor, 0.5), 24);
    /** @param {"x" | "y"} axis */
    const toward = (axis) => anchor[axis] + ((this.focus[axis] - anchor[axis]) * this.zoom) / zoom;
    Object.assign(this, { focus: { x: toward("x"), y: toward("y") }, zoom });
    this.place();
  }

  /** @param {PointerEvent} event */
  press(event) {
    if (!this.levels) return;
    this.viewport.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, event);
    this.measurements.finish();
    this.onDrag = this.pointers.size === 1 ? this.dragFrom(event) : null;
  }

  /** @param {PointerEvent} event */
  move(event) {
    if (!this.pointers.size) this.viewport.classList.toggle("on-handle", Boolean(this.levels && this.handleUnder(event)));
    if (!this.pointers.has(event.pointerId) || !this.levels) return;
    const before = [...this.pointers.values()];
    this.pointers.set(event.pointerId, event);
    if (this.pointers.size === 2) this.pinch(before, [...this.pointers.values()]);
    else this.onDrag?.(event);
  }

  /** @param {PointerEvent} event */
  release(event) {
    this.pointers.delete(event.pointerId);
    this.onDrag = null;
    this.measurements.finish();
    this.place();
  }

  /**
   * Two fingers zoom and pan, whatever the tool.
   * @param {PointerEvent[]} before
   * @param {PointerEvent[]} after
   */
  pinch(before, after) {
    /** @param {PointerEvent[]} fingers */
    const span = ([a, b]) => Math.max(Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY), 1);
    /** @param {PointerEvent[]} fingers */
    const middle = ([a, b]) => this.pointer({ clientX: (a.clientX + b.clientX) / 2, clientY: (a.clientY + b.clientY) / 2 });
    const [from, to] = [middle(before), middle(after)];
    this.focus = { x: this.focus.x + from.x - to.x, y: this.focus.y + from.y - to.y };
    this.zoomBy(span(after) / span(before), from);
  }

  /**
   * Returns what each move of the pointer does.
   * @param {PointerEvent} start
   * @returns {(event: PointerEvent) => void}
   */
  dragFrom(start) {
    const { centre, width, focus, box, measurements } = this;
    const film = required(this.film, "The film");
    const isPan = start.button || start.shiftKey;
    const handle = !isPan && !measurements.firstWidth && this.handleUnder(start);
    const tool = isPan ? "pan" : handle ? null : Viewer.tool;
    const measure =
      (handle && measurements.dragHandle(handle, film)) ||
      (tool === "ruler" && measurements.drawRuler(this.pointOnFilm(start), film)) ||
      (tool === "ratio" && measurements.drawWidth(this.pointOnFilm(start), film));
    let isDrag = false;
    return (event) => {
      const [dx, dy] = [event.clientX - start.clientX, event.clientY - start.clientY];
      isDrag ||= Math.hypot(dx, dy) > CLICK_PIXELS;
      if (this.film !== film || !isDrag) return;
      if (tool === "window") {
        this.width = Math.max(width * Math.exp(dx / 250), 1);
        this.centre = centre + (dy * width) / 400;
        return this.paint();
      }
      if (tool === "pan") this.focus = { x: focus.x - dx / box.width, y: focus.y - dy / box.height };
      if (measure) measure(this.pointOnFilm(event));
      this.place();
    };
  }
}
