// Paints a coarse map smoothly, in viridis, which reads the same with any colour vision.

/** @import { PackedMap } from "./types.js" */

const VIRIDIS = [
  [68, 1, 84],
  [59, 82, 139],
  [33, 145, 140],
  [94, 201, 98],
  [253, 231, 37],
];
export const HEAT_SIDE = 112;

/**
 * Four cell indices and their weights for each output position. The kernel is OpenCV's cubic,
 * so a map is hottest where the server puts its peak.
 * @param {number} cells
 */
function taps(cells) {
  return Array.from({ length: HEAT_SIDE }, (_, position) => {
    const exact = ((position + 0.5) * cells) / HEAT_SIDE - 0.5;
    return [-1, 0, 1, 2].map((offset) => {
      const cell = Math.floor(exact) + offset;
      const d = Math.abs(exact - cell);
      const weight = d < 1 ? (1.25 * d - 2.25) * d * d + 1 : ((-0.75 * d + 3.75) * d - 6) * d + 3;
      return { cell: Math.min(Math.max(cell, 0), cells - 1), weight };
    });
  });
}

/**
 * `packed` is a square grid of bytes in base64.
 * @param {HTMLCanvasElement} canvas
 * @param {PackedMap} packed
 */
export function paintHeat(canvas, packed) {
  const grid = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const cells = Math.sqrt(grid.length);
  const axis = taps(cells);
  const image = new ImageData(HEAT_SIDE, HEAT_SIDE);
  let at = 0;
  for (const rows of axis) {
    for (const columns of axis) {
      let sum = 0;
      for (const row of rows) {
        for (const column of columns) {
          sum += grid[row.cell * cells + column.cell] * row.weight * column.weight;
        }
      }
      const heat = Math.min(Math.max(sum / 255, 0), 0.999);
      const step = heat * (VIRIDIS.length - 1);
      const low = VIRIDIS[Math.floor(step)];
      const high = VIRIDIS[Math.floor(step) + 1];
      for (let c = 0; c < 3; c++) image.data[at++] = low[c] + (high[c] - low[c]) * (step % 1);
      image.data[at++] = 255 * Math.min(1, heat * 1.4); // cold areas leave the film untinted
    }
  }
  canvas.getContext("2d")?.putImageData(image, 0, 0);
}
