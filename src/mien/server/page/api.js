// Calls to the server. The token is kept for this origin alone and sent as a header: a cookie
// would also reach every other port of this host.

const STORED = "mien-token";

export class Failure extends Error {
  constructor(status, message) {
    super(message.charAt(0).toUpperCase() + message.slice(1));
    this.status = status;
  }
}

export function setToken(token) {
  if (token) localStorage.setItem(STORED, token);
  else localStorage.removeItem(STORED);
}

export function hasToken() {
  return localStorage.getItem(STORED) !== null;
}

/** A query string; a list repeats its name. */
export function query(values = {}) {
  const pairs = Object.entries(values).flatMap(([name, value]) =>
    [value ?? []].flat().map((each) => [name, each]),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

export async function request(method, path, body) {
  const headers = { authorization: `Bearer ${localStorage.getItem(STORED) ?? ""}` };
  if (body) headers["content-type"] = "application/json";
  let response;
  try {
    response = await fetch(`api/${path}`, { method, headers, body: body && JSON.stringify(body) });
  } catch {
    throw new Failure(0, "the server does not answer. Is mien serve still running?");
  }
  if (response.ok) return response;
  const reply = await response.json().catch(() => ({}));
  throw new Failure(response.status, reply.error ?? `the server answered ${response.status}`);
}

export const get = async (path, values) => (await request("GET", path + query(values))).json();
export const post = async (path, body = {}) => (await request("POST", path, body)).json();
export const erase = async (path, values) => (await request("DELETE", path + query(values))).json();
