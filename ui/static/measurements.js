// The ruler and the cardiothoracic ratio. Points are fractions of the film.

import { fill, svg } from "./dom.js";

/** @import { Film } from "./types.js" */

/**
 * @typedef {{ x: number, y: number }} Point
 * @typedef {{ kind: "ruler" | "ratio", from: Point, to: Point }} Line
 */

export class Measurements {
  element = svg("svg", { class: "measurements" });
  /** @type {Line[]} */
  lines = [];
  /** @type {Line | null} */
  drawing = null; // the line under the pointer, which joins `lines` only if it gets a length

  get widths() {
    return this.lines.filter((line) => line.kind === "ratio");
  }

  clear() {
    Object.assign(this, { lines: [], drawing: null });
  }

  /**
   * @param {Line["kind"]} kind
   * @param {Point} point
   */
  begin(kind, point) {
    this.drawing = { kind, from: point, to: point };
  }

  /** @param {Point} point */
  extend(point) {
    const line = this.drawing;
    if (!line) return;
    // The ratio is of transverse widths, so its lines stay level.
    line.to = line.kind === "ruler" ? point : { x: point.x, y: line.from.y };
    if (this.lines.includes(line) || (line.from.x === line.to.x && line.from.y === line.to.y)) return;
    if (line.kind === "ratio" && this.widths.length === 2) this.lines = this.lines.filter(({ kind }) => kind === "ruler");
    this.lines.push(line);
  }

  finish() {
    this.drawing = null;
  }

  get ratioHint() {
    return this.widths.length === 1 ? "Now drag across the other" : "Drag across the heart, then the inner chest";
  }

  /**
   * @param {Line} line
   * @param {Film} film
   */
  label(line, film) {
    const { from, to } = line;
    const [down, across] = film.spacing_mm ?? [film.pixel_aspect ?? 1, 1];
    const length = Math.hypot(
      (to.x - from.x) * film.columns * across,
      (to.y - from.y) * film.rows * down,
    );
    const size = film.spacing_mm ? `${length.toFixed(1)} mm` : `${Math.round(length)} px`;
    if (line !== this.widths[1] || !length) return size;
    // The heart is the narrower, whichever was drawn first.
    const widths = this.widths.map((one) => Math.abs(one.to.x - one.from.x));
    return `${size} · CTR ${(Math.min(...widths) / Math.max(...widths)).toFixed(2)}`;
  }

  /**
   * @param {Film} film
   * @param {(point: Point) => Point} toScreen
   */
  draw(film, toScreen) {
    const shapes = this.lines.map((line) => {
      const [from, to] = [toScreen(line.from), toScreen(line.to)];
      return [
        svg("line", { x1: from.x, y1: from.y, x2: to.x, y2: to.y }),
        [from, to].map(({ x, y }) => svg("circle", { cx: x, cy: y, r: 2.5 })),
        svg("text", { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 - 8 }, this.label(line, film)),
      ];
    });
    fill(this.element, shapes);
  }
}
