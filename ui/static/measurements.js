// The ruler and the cardiothoracic ratio. Points are fractions of the film.

import { fill, svg } from "./dom.js";

export class Measurements {
  element = svg("svg", { class: "measurements" });
  lines = [];

  begin(tool, point) {
    const last = this.lines.findLast((line) => line.kind !== "ruler");
    const kind = tool === "ruler" ? tool : last?.kind === "heart" ? "thorax" : "heart";
    if (kind === "heart") this.lines = this.lines.filter((line) => line.kind === "ruler");
    this.lines.push({ kind, from: point, to: point });
  }

  extend(point) {
    const line = this.lines.at(-1);
    // The ratio is of transverse widths, so its lines stay level.
    line.to = line.kind === "ruler" ? point : { x: point.x, y: line.from.y };
  }

  finish() {
    const { from, to } = this.lines.at(-1);
    if (from.x === to.x && from.y === to.y) this.lines.pop();
  }

  get ratioHint() {
    const last = this.lines.findLast((line) => line.kind !== "ruler");
    return last?.kind === "heart" ? "Now drag across the inner chest" : "Drag across the heart";
  }

  label({ kind, from, to }, film) {
    const [down, across] = film.spacing_mm ?? [1, 1];
    const length = Math.hypot(
      (to.x - from.x) * film.columns * across,
      (to.y - from.y) * film.rows * down,
    );
    const size = film.spacing_mm ? `${length.toFixed(1)} mm` : `${Math.round(length)} px`;
    if (kind !== "thorax" || !length) return size;
    const heart = this.lines.find((line) => line.kind === "heart");
    const ratio = Math.abs((heart.to.x - heart.from.x) / (to.x - from.x));
    return `${size} · CTR ${ratio.toFixed(2)}`;
  }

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
