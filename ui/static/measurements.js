// What is drawn on a film: the outlines, rulers and the cardiothoracic ratio, and dragging them.

import { fill, svg } from "./dom.js";
import { lengthOf, measureLength, measureRatio, measurementLabel, projected, ratioAmong, vectorOf } from "./geometry.js";

/** @import { Anatomy, Film, Line, Measurement, Point } from "./types.js" */

/**
 * @typedef {object} Annotations What a study has for one of its films.
 * @property {Measurement[]} measurements
 * @property {Anatomy | null} anatomy
 * @property {((measurements: Measurement[]) => void) | null} keep null if they cannot be changed
 *
 * @typedef {(point: Point) => void} Drag
 */

/** @type {Annotations} */
export const NO_ANNOTATIONS = { measurements: [], anatomy: null, keep: null };
const ORGANS = /** @type {const} */ (["right_lung", "left_lung", "heart"]);

export class Measurements {
  static showsAnatomy = true; // the outlines, and the ratio's lines
  element = svg("svg", { class: "measurements" });
  annotations = NO_ANNOTATIONS;
  /** @type {Measurement[]} */
  scratch = []; // made on a signed or another study, so not kept
  /** @type {{ was?: Measurement, now: Measurement } | null} */
  dragged = null;
  /** @type {Line | null} */
  firstWidth = null; // of a ratio that waits for its second
  /** @type {{ point: Point, measurement: Measurement, line: number, end: number }[]} */
  handles = []; // on the screen

  get editable() {
    return this.annotations.keep ? this.annotations.measurements : this.scratch;
  }

  clearUnkept() {
    Object.assign(this, { scratch: [], dragged: null, firstWidth: null });
  }

  get ratioHint() {
    if (this.firstWidth) return "Now drag across the other";
    return ratioAmong(this.editable) ? "Drag a line's end, or draw both anew" : "Drag across the heart, then the inner chest";
  }

  /** @param {Film} film */
  isMagnified(film) {
    return film.view === "AP" || Boolean(this.annotations.anatomy?.ctr?.magnified);
  }

  /**
   * @param {Point} onScreen
   * @param {number} reach in pixels
   */
  handleAt([x, y], reach) {
    /** @param {{ point: Point }} handle */
    const distance = ({ point }) => Math.hypot(point[0] - x, point[1] - y);
    return this.handles.filter((one) => distance(one) <= reach).sort((a, b) => distance(a) - distance(b))[0];
  }

  /**
   * @param {Measurements["handles"][number]} handle
   * @param {Film} film
   * @returns {Drag}
   */
  dragHandle({ measurement: was, line, end }, film) {
    const other = was.lines[line][1 - end];
    return (point) => {
      // The ratio is of transverse widths, so its lines keep their direction and move with the end.
      const fixed = was.kind === "ctr" ? projected(other, point, vectorOf(was.lines[line], film), film) : other;
      /** @type {Line} */
      const moved = end ? [fixed, point] : [point, fixed];
      if (lengthOf(moved, film) < 1) return;
      const now = was.kind === "ctr" ? measureRatio(was.lines.with(line, moved), film, was.magnified) : measureLength(moved, film);
      this.dragged = { was, now };
    };
  }

  /**
   * @param {Point} start
   * @param {Film} film
   * @returns {Drag}
   */
  drawRuler(start, film) {
    return (point) => {
      if (lengthOf([start, point], film) >= 1) this.dragged = { now: measureLength([start, point], film) };
    };
  }

  /**
   * The first runs along the rows, or the columns of a film that lies on its side. The second follows it.
   * @param {Point} start
   * @param {Film} film
   * @returns {Drag}
   */
  drawWidth(start, film) {
    const first = this.firstWidth;
    return (point) => {
      const [dx, dy] = vectorOf([start, point], film).map(Math.abs);
      /** @type {Line} */
      const line = [start, projected(point, start, first ? vectorOf(first, film) : dx >= dy ? [1, 0] : [0, 1], film)];
      if (lengthOf(line, film) < 1) return;
      if (!first) this.firstWidth = line;
      else this.dragged = { was: ratioAmong(this.editable), now: measureRatio([first, line], film, this.isMagnified(film)) };
    };
  }

  /** The measurement under the pointer joins the others. */
  finish() {
    const { dragged, editable, annotations } = this;
    if (!dragged) return;
    Object.assign(this, { dragged: null, firstWidth: null });
    const next = [...editable.filter((one) => !this.isReplaced(one, dragged)), dragged.now];
    if (annotations.keep) annotations.keep(next);
    else this.scratch = next;
  }

  /**
   * By value, since a reply from the server can renew the list during a drag.
   * @param {Measurement} one
   * @param {Measurements["dragged"]} dragged
   */
  isReplaced(one, dragged) {
    if (one.kind === "ctr") return dragged?.now.kind === "ctr" || Boolean(this.firstWidth);
    return String(one.lines) === String(dragged?.was?.lines);
  }

  /**
   * @param {Film} film
   * @param {(point: Point) => Point} toScreen
   */
  draw(film, toScreen) {
    const { annotations, dragged, firstWidth } = this;
    /** @param {Measurement} one */
    const isShown = (one) => one.kind === "length" || Measurements.showsAnatomy;
    const editable = this.editable.filter((one) => isShown(one) && !this.isReplaced(one, dragged));
    const fixed = annotations.keep ? [] : annotations.measurements.filter(isShown);
    this.handles = editable.flatMap((measurement) =>
      measurement.lines.flatMap((ends, line) => ends.map((point, end) => ({ point: toScreen(point), measurement, line, end }))),
    );

    /** @param {Line} line @param {string} [more] */
    const drawLine = (line, more) => {
      const [[x1, y1], [x2, y2]] = line.map(toScreen);
      const label = [measurementLabel(measureLength(line, film)), more].filter(Boolean).join(" · ");
      // The chest's label goes on the other side of its line, to keep clear of the heart's.
      const above = { x: (x1 + x2) / 2, y: more ? Math.max(y1, y2) + 17 : Math.min(y1, y2) - 8, "text-anchor": "middle" };
      const beside = { x: (x1 + x2) / 2 + (more ? 8 : -8), y: (y1 + y2) / 2 + (more ? 17 : 0), "text-anchor": more ? "start" : "end" };
      const isUpright = Math.abs(y2 - y1) > 3 * Math.abs(x2 - x1);
      return [
        svg("line", { x1, y1, x2, y2 }),
        line.map(toScreen).map(([cx, cy]) => svg("circle", { cx, cy, r: 3 })),
        svg("text", isUpright ? beside : above, label),
      ];
    };
    /** @param {Measurement} one */
    const drawMeasurement = (one) =>
      svg(
        "g",
        { "data-kind": one.kind, "data-source": one.source },
        one.lines.map((line, index) => drawLine(line, index ? measurementLabel(one) : "")),
      );
    const { anatomy } = annotations;
    fill(
      this.element,
      Measurements.showsAnatomy &&
        anatomy &&
        ORGANS.map((organ) => svg("polygon", { "data-organ": organ, points: anatomy[organ].map(toScreen).join(" ") })),
      [...fixed, ...editable, ...(dragged ? [dragged.now] : [])].map(drawMeasurement),
      firstWidth && !dragged && drawLine(firstWidth),
    );
  }
}
