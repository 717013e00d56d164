// Calls to the server.

import { isDemo } from "./dom.js";

/** @import { Film, Setup } from "./types.js" */

/** Fires "ended" when the server no longer knows this reader. */
export const session = new EventTarget();
/** @type {Record<string, string>} */
const identity = {};

export function randomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

if (isDemo) {
  localStorage.visitor ??= randomId();
  identity["X-Visitor"] = localStorage.visitor;
}

export class ApiError extends Error {
  /**
   * `status` is 0 when the server could not be reached.
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status, isChild = false) {
    super(message);
    this.isChild = isChild; // the film was refused as a child's
    this.status = status;
  }

  /** The server may have carried the request out all the same. */
  get isUnanswered() {
    return !this.status || this.status >= 500;
  }
}

/**
 * @param {unknown} error
 * @param {number} status
 */
export const hasStatus = (error, status) => error instanceof ApiError && error.status === status;

/** @param {unknown} error */
export const isUnanswered = (error) => error instanceof ApiError && error.isUnanswered;

/**
 * @param {string} path
 * @param {RequestInit & { headers?: Record<string, string> }} options
 */
export async function request(path, options = {}) {
  let response;
  try {
    response = await fetch(`/page${path}`, { ...options, headers: { ...identity, ...options.headers } });
  } catch {
    throw new ApiError("The server cannot be reached.", 0);
  }
  if (response.ok) return response;
  const { error, is_child } = await response.json().catch(() => ({}));
  if (response.status === 401) session.dispatchEvent(new CustomEvent("ended", { detail: error }));
  throw new ApiError(error ?? `The server failed (${response.status}).`, response.status, is_child);
}

const TIMEOUT_MS = 45_000;

/** @param {Response} response */
const bodyOf = (response) =>
  response.json().catch(() => Promise.reject(new ApiError("The server's reply was cut off.", 0)));

/**
 * @template [T=unknown]
 * @param {string} path
 * @returns {Promise<T>}
 */
export async function get(path) {
  return bodyOf(await request(path, { signal: AbortSignal.timeout(TIMEOUT_MS) }));
}

/**
 * @template [T=unknown]
 * @param {string} path
 * @param {object} body
 * @returns {Promise<T>}
 */
export async function post(path, body = {}) {
  // Half of a surrogate pair, as a cut paste can leave, is not text that can be stored.
  /** @param {string} _ @param {unknown} value */
  const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
  const response = await request(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body, wellFormed),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  return bodyOf(response);
}

/** @type {Setup} */
export const setup = await get("/setup");
identity["X-Reader"] = encodeURIComponent(setup.reader);

/** @param {string} name */
export const labelOf = (name) => setup.labels[name] ?? name.replaceAll("_", " ");

const FILMS_KEPT = 5;
/** @type {Map<string, Promise<Uint16Array>>} */
const films = new Map();

/**
 * A film's 16-bit levels. The last few stay in memory, so the next study can be fetched ahead.
 * @param {Film} film
 */
export function levelsOf(film) {
  const levels =
    films.get(film.id) ??
    request(`/films/${film.id}`).then(async (reply) => new Uint16Array(await reply.arrayBuffer()));
  levels.catch(() => films.delete(film.id));
  films.delete(film.id);
  films.set(film.id, levels);
  if (films.size > FILMS_KEPT) films.delete([...films.keys()][0]);
  return levels;
}
