// Lengths and ratios on a film, and how a turned or flipped view moves its points.

/** @import { Film, Line, Measurement, Point } from "./types.js" */

/** @typedef {{ turns: number, flipped: boolean }} Orientation quarter turns clockwise, then a flip */

/**
 * The film's width and height, in millimetres if it has a spacing, and else in pixels' widths.
 * @param {Film} film
 * @returns {Point}
 */
export function sizeOf(film) {
  const [down, across] = film.spacing_mm ?? [film.pixel_aspect ?? 1, 1];
  return [film.columns * across, film.rows * down];
}

/**
 * @param {Point} point
 * @param {number} turns
 * @returns {Point}
 */
const turned = ([x, y], turns) => (turns ? turned([1 - y, x], turns - 1) : [x, y]);

/**
 * From fractions of the film to fractions of it as it is shown.
 * @param {Point} point
 * @param {Orientation} orientation
 * @returns {Point}
 */
export function toView(point, { turns, flipped }) {
  const [x, y] = turned(point, turns);
  return [flipped ? 1 - x : x, y];
}

/**
 * @param {Point} point
 * @param {Orientation} orientation
 */
export const fromView = ([x, y], { turns, flipped }) => turned([flipped ? 1 - x : x, y], (4 - turns) % 4);

/**
 * From the line's start to its end, in the units of `sizeOf`.
 * @param {Line} line
 * @param {Film} film
 * @returns {Point}
 */
export function vectorOf([from, to], film) {
  const [width, height] = sizeOf(film);
  return [(to[0] - from[0]) * width, (to[1] - from[1]) * height];
}

/**
 * @param {Line} line
 * @param {Film} film
 */
export const lengthOf = (line, film) => Math.hypot(...vectorOf(line, film));

/**
 * The point nearest to `point` on a line through `through` that runs in `direction`.
 * @param {Point} point
 * @param {Point} through
 * @param {Point} direction
 * @param {Film} film
 * @returns {Point}
 */
export function projected(point, through, [dx, dy], film) {
  const [x, y] = vectorOf([through, point], film);
  const [width, height] = sizeOf(film);
  const along = (x * dx + y * dy) / (dx * dx + dy * dy);
  return [through[0] + (along * dx) / width, through[1] + (along * dy) / height];
}

/**
 * @param {Line} line
 * @param {Film} film
 * @returns {Measurement}
 */
export function measureLength(line, film) {
  const value = Number(lengthOf(line, film).toFixed(film.spacing_mm ? 1 : 0));
  const unit = film.spacing_mm ? "mm" : "px";
  return { kind: "length", film: film.id, lines: [line], value, unit, magnified: false, source: "reader" };
}

/**
 * The heart is the narrower, whichever was drawn first.
 * @param {Line[]} widths
 * @param {Film} film
 * @param {boolean} magnified
 * @returns {Measurement}
 */
export function measureRatio(widths, film, magnified) {
  const lines = widths.toSorted((a, b) => lengthOf(a, film) - lengthOf(b, film));
  const value = Number((lengthOf(lines[0], film) / lengthOf(lines[1], film)).toFixed(2));
  return { kind: "ctr", film: film.id, lines, value, unit: "", magnified, source: "reader" };
}

/** @param {Measurement} measurement */
export const measurementLabel = ({ kind, value, unit, magnified }) =>
  kind === "ctr" ? `CTR ${value.toFixed(2)}${magnified ? " (AP, magnified)" : ""}` : `${value.toFixed(unit === "mm" ? 1 : 0)} ${unit}`;

/** @param {Measurement[]} measurements */
export const ratioAmong = (measurements) => measurements.find(({ kind }) => kind === "ctr");
