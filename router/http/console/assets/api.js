// The HTTP API, as openapi.json describes it. Paths are relative, so a proxy may serve it all under a prefix.

import { currentToken, tokenEvents } from "./token.js";

/**
 * @typedef {Record<string, string | number | boolean>} Settings
 * @typedef {{name: string, id: string, type: string, capacity: number, error_rate: number, grow: boolean,
 *   expires_at: string | null} & Record<string, unknown>} Summary
 * @typedef {Summary & {count: number, bytes: number, estimated_error_rate: number}} Description
 * @typedef {{bytes: number, bits_per_key: number, hashes: number, partitions: number}} Plan
 * @typedef {{keys: number, bytes: number, estimated_error_rate: number}} Point
 * @typedef {{id: string, name: string, address: string, zone: string, state: string}} ClusterNode
 * @typedef {{id: number, epoch: number, leader: string | null, in_sync: string[]}} Shard
 * @typedef {{healthy: boolean, nodes: ClusterNode[], shards: Shard[], replicas: number, etcd_lost: boolean,
 *   moves: {shard: number, joining: string[], leaving: string[]}[]}} Cluster
 * @typedef {(boolean | null)[]} Answers
 */

export class ApiError extends Error {
  /** @param {string} message @param {string} code @param {Record<string, unknown>} [body] */
  constructor(message, code, body = {}) {
    super(message);
    this.code = code;
    this.body = body;
  }
}

/**
 * @param {string} method @param {string} path
 * @param {{query?: Settings, body?: object, headers?: Record<string, string>, signal?: AbortSignal,
 *   token?: string, file?: boolean}} options `token` is one to try in place of the current one, and `file` asks
 *   for the reply as a Blob
 */
async function request(method, path, { query, body, headers = {}, signal, token, file }) {
  const bearer = token ?? currentToken();
  if (bearer) headers.Authorization = `Bearer ${bearer}`;
  if (body) headers["Content-Type"] = body instanceof Blob ? "application/octet-stream" : "application/json";
  const search = new URLSearchParams(Object.entries(query ?? {}).map(([name, value]) => [name, `${value}`]));

  const url = query ? `${path}?${search}` : path;
  const response = await fetch(url, {
    method,
    headers,
    body: body instanceof Blob ? body : JSON.stringify(body),
    signal,
    cache: "no-store",
  }).catch(() => null);
  const reply = await (file && response?.ok ? response.blob() : response?.json())?.catch(() => null);
  signal?.throwIfAborted();
  if (!response) throw new ApiError("The server does not answer.", "unreachable");
  if (response.status === 204 || (response.ok && reply)) return reply;

  if (file && response.ok) throw new ApiError("The file broke off midway.", "unreachable");
  if (response.status === 401 && token === undefined) tokenEvents.dispatchEvent(new Event("needed"));
  if (!reply?.error)
    throw new ApiError(`The reply (status ${response.status}) is not Bloomery's.`, "unreachable");
  throw new ApiError(explanation(reply.error), reply.error.code, reply);
}

/** @param {{code: string, message: string}} error */
function explanation({ code, message }) {
  if (code !== "forbidden" || !currentToken()) return message;
  return (
    `The server refused: ${message}. A read-only token can look and check keys, but not change anything. ` +
    "For those, sign out and give the full token."
  );
}

/** @param {string} name */
function filterPath(name) {
  // A browser would take these for steps in the path.
  if (name === "." || name === "..")
    throw new ApiError(`A filter cannot be named "${name}".`, "invalid_request");
  return `v1/filters/${encodeURIComponent(name)}`;
}

/** @param {string} token */
export const tryToken = (token) => request("GET", "v1/plan", { token });

/** @type {(query: Settings, signal: AbortSignal) => Promise<{filters: Summary[], next: string | null}>} */
export const listFilters = (query, signal) => request("GET", "v1/filters", { query, signal });

/** @type {(name: string, signal: AbortSignal) => Promise<Description>} */
export const describeFilter = (name, signal) => request("GET", filterPath(name), { signal });

/** @type {(name: string, settings: Settings) => Promise<Description>} */
export const createFilter = (name, settings) => request("PUT", filterPath(name), { body: settings });

/** Drops this very filter, and not one that has since taken its name. @param {Summary} filter */
export const dropFilter = ({ name, id }) =>
  request("DELETE", filterPath(name), { headers: { "If-Match": `"${id}"` } });

/** Replaces this very filter. @param {Summary} filter @param {string} from */
export const replaceFilter = ({ name, id }, from) =>
  request("POST", `${filterPath(name)}/replace`, { body: { from }, headers: { "If-Match": `"${id}"` } });

/** @type {(name: string, from: string) => Promise<Description>} */
export const mergeFilter = (name, from) => request("POST", `${filterPath(name)}/merge`, { body: { from } });

/** @param {string} name @param {number | null} seconds null for never */
export const setExpiry = (name, seconds) =>
  seconds === null
    ? request("DELETE", `${filterPath(name)}/expiry`, {})
    : request("PUT", `${filterPath(name)}/expiry`, { body: { ttl_seconds: seconds } });

/** @type {(name: string, format: string) => Promise<Blob>} */
export const exportFilter = (name, format) =>
  request("GET", `${filterPath(name)}/export`, { query: { format }, file: true });

/** @type {(name: string, format: string, body: Blob) => Promise<Description>} */
export const importFilter = (name, format, body) =>
  request("PUT", `${filterPath(name)}/import`, { query: { format }, body });

/** @type {(name: string, route: string, keys: string[], query: Settings) => Promise<Record<string, Answers>>} */
export const sendKeys = (name, route, keys, query) =>
  request("POST", `${filterPath(name)}/${route}`, { body: { keys }, query });

/** @type {(settings: Settings, signal: AbortSignal) => Promise<Plan>} */
export const plan = (query, signal) => request("GET", "v1/plan", { query, signal });

/** @type {(settings: Settings, signal: AbortSignal) => Promise<{points: Point[]}>} */
export const forecast = (query, signal) => request("GET", "v1/plan/forecast", { query, signal });

/** @param {AbortSignal} signal @returns {Promise<Cluster>} */
export async function cluster(signal) {
  const [map, moves] = await Promise.all(
    ["v1/cluster", "v1/cluster/moves"].map((path) => request("GET", path, { signal })),
  );
  return { ...map, ...moves };
}
