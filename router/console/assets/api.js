// The HTTP API, as openapi.json describes it. Paths are relative, so a proxy may serve it all under a prefix.
// Optional fields are those that an older router behind the same address lacks.

import { Deadline, usualPatienceMs } from "./deadline.js";
import { beginWrite } from "./retries.js";
import { currentToken, tokenEvents } from "./token.js";

/**
 * @typedef {Record<string, string | number | boolean>} Settings
 * @typedef {{name: string, id: string, type: string, layout?: string, capacity: number, error_rate: number,
 *   grow: boolean, expires_at: string | null, lost_keys_at?: string | null, rebuild?: string | null,
 *   filling?: boolean, idle_seconds?: number | null, created_at?: string | null} & Record<string, unknown>} Summary
 * @typedef {Summary & {count: number, bytes: number, estimated_error_rate: number, fill?: number,
 *   last_add_at?: string | null, checks?: number, hits?: number, earlier_generations?: number,
 *   error_rate_bound?: number}} Description
 * @typedef {{filters: number, count: number, bytes: number, checks: number, hits: number}} Usage
 * @typedef {{prefix: string} & Settings} Template
 * @typedef {{can: string[], prefixes: string[] | null, max_bytes: number | null}} TokenSettings
 * @typedef {TokenSettings & {name: string, used_bytes: number | null}} Token
 * @typedef {{bytes: number, bits_per_key: number, hashes: number, partitions: number}} Plan
 * @typedef {{keys: number, bytes: number, estimated_error_rate: number}} Point
 * @typedef {{id: string, name: string, address: string, zone: string, state: string, drained?: boolean,
 *   age_ms?: number | null}} ClusterNode
 * @typedef {{id: number, epoch: number, leader: string | null, in_sync: string[], available?: boolean}} Shard
 * @typedef {{nodes: ClusterNode[], shards: Shard[]}} ClusterMap
 * @typedef {{shard: number, leader: string | null, bytes: number, count: number}} Partition
 * @typedef {{healthy: boolean, nodes: ClusterNode[], shards: Shard[], replicas: number, etcd_lost: boolean,
 *   moves: {shard: number, joining: string[], leaving: string[]}[], problems?: string[],
 *   etcd?: {reachable: boolean, alarms: string[]} | null}} Cluster
 * @typedef {(boolean | number | null)[]} Answers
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
 * @param {object} options
 * @param {Settings} [options.query]
 * @param {object} [options.body]
 * @param {string} [options.id] only the filter that has it will do, and not one that has since taken its name
 * @param {AbortSignal} [options.signal]
 * @param {number | "while alive"} [options.patience]
 * @param {string} [options.token] one to try in place of the current one
 * @param {boolean} [options.file] whether the reply is a Blob
 * @param {boolean} [options.creates] whether it fails on a filter that is there already
 */
async function request(method, path, options) {
  const { query, body, id, signal, patience = usualPatienceMs, token, file, creates } = options;
  const search = new URLSearchParams(Object.entries(query ?? {}).map(([name, value]) => [name, `${value}`]));
  const url = query ? `${path}?${search}` : path;
  const content = body instanceof Blob ? body : JSON.stringify(body);
  const writes = method !== "GET" && !(method === "POST" && /\/(check|count)$/.test(path));
  const write = writes && !(body instanceof Blob) ? beginWrite([method, url, id, content].join("\n")) : null;

  /** @type {Record<string, string>} */
  const headers = {};
  const bearer = token ?? currentToken();
  if (bearer) headers.Authorization = `Bearer ${bearer}`;
  if (body) headers["Content-Type"] = body instanceof Blob ? "application/octet-stream" : "application/json";
  if (id) headers["If-Match"] = `"${id}"`;
  if (write) headers["Idempotency-Key"] = write.key;

  const deadline = new Deadline(patience);
  const response = await fetch(url, {
    method,
    headers,
    body: content,
    signal: AbortSignal.any([deadline.signal, ...(signal ? [signal] : [])]),
    cache: "no-store",
  }).catch(() => null);
  const reply = await (file && response?.ok ? response.blob() : response?.json())?.catch(() => null);
  deadline.end();
  signal?.throwIfAborted();

  const doubt = writes ? ` This may have taken effect${write ? "; sent again, it counts once" : ""}.` : "";
  if (!response) throw new ApiError(`The server does not answer.${doubt}`, "unreachable");
  const succeeded = response.status === 204 || (response.ok && reply);
  if (succeeded || reply?.error) write?.answered(response.status);
  if (succeeded && creates && response.status !== 201)
    throw new ApiError("A filter with this name exists already. Nothing was made.", "filter_exists");
  if (succeeded) return reply;

  if (file && response.ok) throw new ApiError("The file broke off midway.", "unreachable");
  if (response.status === 401 && token === undefined) tokenEvents.dispatchEvent(new Event("needed"));
  if (!reply?.error)
    throw new ApiError(`The reply (status ${response.status}) is not Bloomery's.${doubt}`, "unreachable");
  throw new ApiError(explanation(reply.error), reply.error.code, reply);
}

/** @param {{code: string, message: string}} error */
function explanation({ code, message }) {
  if (code === "precondition_failed")
    return "Another filter has taken this name meanwhile, and was left alone. Look at it before you try again.";
  if (code === "filling")
    return `There is no answer, since a key that is not loaded yet would seem absent. ${message}.`;
  if (code !== "forbidden" || !currentToken()) return message;
  return `The server refused: ${message}. The page Tokens shows what yours allows; to use another, sign out.`;
}

/** @param {"filter" | "template" | "token"} noun @param {string} name */
function pathOf(noun, name) {
  // A browser would take these for steps in the path.
  if (name === "." || name === "..")
    throw new ApiError(`A ${noun} cannot be named "${name}".`, "invalid_request");
  return `v1/${noun}s/${encodeURIComponent(name)}`;
}

/** @param {string} name */
const filterPath = (name) => pathOf("filter", name);

/** @param {string} token */
export const tryToken = (token) => request("GET", "v1/plan", { token });

/** @type {(query: Settings, signal: AbortSignal) => Promise<{filters: Summary[], next: string | null}>} */
export const listFilters = (query, signal) => request("GET", "v1/filters", { query, signal });

/** @type {(query: Settings, signal: AbortSignal) => Promise<{filters: Description[], usage: Usage}>} */
export const rankFilters = (query, signal) =>
  request("GET", "v1/filters", { query, signal, patience: "while alive" });

/** @type {(prefix: string, signal: AbortSignal) => Promise<Usage>} */
export const totalUsage = (prefix, signal) =>
  request("GET", "v1/usage", { query: { prefix }, signal, patience: "while alive" });

/** @type {(prefix: string) => Promise<{dropped: number}>} */
export const dropFilters = (prefix) =>
  request("DELETE", "v1/filters", { query: { prefix }, patience: "while alive" });

/** @type {(name: string, signal?: AbortSignal) => Promise<Description>} */
export const describeFilter = (name, signal) => request("GET", filterPath(name), { signal });

/** @type {(filter: Summary, signal: AbortSignal) => Promise<{partitions: Partition[]}>} */
export const listPartitions = ({ name }, signal) =>
  request("GET", `${filterPath(name)}/partitions`, { signal });

/** @type {(name: string, settings: Settings) => Promise<Description>} */
export const createFilter = (name, body) => request("PUT", filterPath(name), { body, creates: true });

/** @type {(filter: Summary, change: Record<string, number | null>) => Promise<Description>} */
export const changeFilter = ({ name, id }, body) => request("PATCH", filterPath(name), { body, id });

/** @param {Summary} filter */
export const dropFilter = ({ name, id }) => request("DELETE", filterPath(name), { id });

/** @param {Summary} filter @param {{from: string, from_id?: string, allow_shrink?: boolean}} body */
export const replaceFilter = ({ name, id }, body) =>
  request("POST", `${filterPath(name)}/replace`, { body, id });

/** @param {Summary} filter @param {string} rebuild */
export const abandonRebuild = ({ name }, rebuild) =>
  request("DELETE", `${filterPath(name)}/rebuilds/${rebuild}`, {});

/** @type {(filter: Summary, from: string) => Promise<Description>} */
export const mergeFilter = ({ name, id }, from) =>
  request("POST", `${filterPath(name)}/merge`, { body: { from }, id, patience: "while alive" });

/** @param {Summary} filter @param {number | null} seconds null for never */
export const setExpiry = ({ name, id }, seconds) =>
  seconds === null
    ? request("DELETE", `${filterPath(name)}/expiry`, { id })
    : request("PUT", `${filterPath(name)}/expiry`, { body: { ttl_seconds: seconds }, id });

/** @type {(filter: Summary, format: string, signal: AbortSignal) => Promise<Blob>} */
export const exportFilter = ({ name, id }, format, signal) =>
  request("GET", `${filterPath(name)}/export`, {
    query: { format },
    id,
    signal,
    file: true,
    patience: "while alive",
  });

/** @type {(name: string, format: string, body: Blob) => Promise<Description & {aged_seconds?: number}>} */
export const importFilter = (name, format, body) =>
  request("PUT", `${filterPath(name)}/import`, { query: { format }, body, patience: "while alive" });

/** @type {(filter: Summary, route: string, keys: string[], query: Settings) => Promise<Record<string, Answers>>} */
export const sendKeys = ({ name, id }, route, keys, query) =>
  request("POST", `${filterPath(name)}/${route}`, { body: { keys }, query, id });

/** @type {(signal?: AbortSignal) => Promise<{templates: Template[]}>} */
export const listTemplates = (signal) => request("GET", "v1/templates", { signal });

/** @type {(prefix: string, settings: Settings) => Promise<Template>} */
export const putTemplate = (prefix, body) => request("PUT", pathOf("template", prefix), { body });

/** @param {string} prefix */
export const deleteTemplate = (prefix) => request("DELETE", pathOf("template", prefix), {});

/** @type {(signal: AbortSignal) => Promise<Token>} */
export const ownToken = (signal) => request("GET", "v1/token", { signal });

/** @type {(signal: AbortSignal) => Promise<{tokens: Token[]}>} */
export const listTokens = (signal) => request("GET", "v1/tokens", { signal, patience: "while alive" });

/** @type {(name: string, settings: TokenSettings) => Promise<{token: string}>} */
export const createToken = (name, body) => request("PUT", pathOf("token", name), { body });

/** @type {(name: string, settings: TokenSettings) => Promise<unknown>} */
export const changeToken = (name, body) => request("PATCH", pathOf("token", name), { body });

/** @param {string} name */
export const revokeToken = (name) => request("DELETE", pathOf("token", name), {});

/** @type {(settings: Settings, signal: AbortSignal) => Promise<Plan>} */
export const plan = (query, signal) => request("GET", "v1/plan", { query, signal });

/** @type {(settings: Settings, signal: AbortSignal) => Promise<{points: Point[]}>} */
export const forecast = (query, signal) => request("GET", "v1/plan/forecast", { query, signal });

/** @type {(signal: AbortSignal) => Promise<ClusterMap>} */
export const clusterMap = (signal) => request("GET", "v1/cluster", { signal });

/** @param {AbortSignal} signal @returns {Promise<Cluster>} */
export async function cluster(signal) {
  // The router answers from memory, and an old "Healthy" must not stand for long.
  const patience = 3000;
  const [map, moves] = await Promise.all(
    ["v1/cluster", "v1/cluster/moves"].map((path) => request("GET", path, { signal, patience })),
  );
  return { ...map, ...moves };
}
