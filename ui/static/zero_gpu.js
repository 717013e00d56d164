// ZeroGPU counts a visitor's own quota only in a Gradio event, so one follows each upload.

/**
 * `trigger` is the one that Gradio gives the page's component.
 * @param {(event: string, data: object) => void} trigger
 */
export function draftInEvents(trigger) {
  /** @param {PerformanceEntry} entry */
  const isUpload = ({ name }) => /\/page\/(films|examples)$/.test(name);
  new PerformanceObserver((requests) => {
    if (requests.getEntries().some(isUpload)) trigger("submit", { visitor: localStorage.visitor });
  }).observe({ type: "resource", buffered: true });
}
