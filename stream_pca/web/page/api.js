// The HTTP API client. Each request carries the session key, which only this origin can read.

const STORAGE_KEY = "stream-pca.session";

const DEFAULT_TIMEOUT_MS = 60_000;
/** For uploads, and for requests whose duration grows with the store, such as a rebuild. */
export const LONG_TIMEOUT_MS = 3_600_000;

export const isSignedIn = () => localStorage.getItem(STORAGE_KEY) !== null;

export async function signIn(token) {
  // `fetch` throws on a non-ASCII header, and a valid token is always ASCII.
  if (!/^[ -~]+$/.test(token)) throw new Error("the token is wrong");
  const response = await fetchWithCredential("session", { method: "POST" }, token);
  localStorage.setItem(STORAGE_KEY, (await response.json()).key);
}

/** End the session key on the server. If that fails, throw and stay signed in, to allow a retry. */
export async function signOut() {
  await deleteResource("session");
  discardSession();
}

function discardSession() {
  localStorage.removeItem(STORAGE_KEY);
  location.reload(); // removes every name and face from the DOM
}

/**
 * Return a successful response. Otherwise throw an `Error` with the server's message and `status`.
 * `options` are those of `fetch`, with `query` and `timeoutMs`. The timeout includes the body.
 */
export async function sendRequest(path, options = {}) {
  try {
    return await fetchWithCredential(path, options, localStorage.getItem(STORAGE_KEY));
  } catch (error) {
    if (error.status === 401) discardSession();
    throw error;
  }
}

export async function getJson(path, query, signal, options) {
  return (await sendRequest(path, { query, signal, ...options })).json();
}

export async function postJson(path, json, query, options) {
  const headers = { "Content-Type": "application/json" };
  const body = JSON.stringify(json);
  const response = await sendRequest(path, { method: "POST", query, headers, body, ...options });
  return response.status === 204 ? null : response.json();
}

export function deleteResource(path, query) {
  return sendRequest(path, { method: "DELETE", query });
}

/** Return the query string of `query`. A falsy value omits its key, and an array repeats it. */
export function encodeQuery(query) {
  const pairs = Object.entries(query).flatMap(([key, value]) =>
    [value].flat().map((item) => [key, item]),
  );
  return String(new URLSearchParams(pairs.filter(([, value]) => value)));
}

function createTimeoutSignal({ method = "GET", body, timeoutMs }) {
  const isUpload = body instanceof FormData || body instanceof Blob;
  const message =
    method === "GET"
      ? "the server is not responding"
      : "the server is not responding, so the change may or may not have been made";
  const controller = new AbortController();
  timeoutMs ??= isUpload ? LONG_TIMEOUT_MS : DEFAULT_TIMEOUT_MS;
  setTimeout(() => controller.abort(new Error(message)), timeoutMs);
  return controller.signal;
}

async function fetchWithCredential(path, { query = {}, headers, ...options }, credential) {
  const signal = AbortSignal.any([options.signal, createTimeoutSignal(options)].filter(Boolean));
  const response = await fetch(`api/${path}?${encodeQuery(query)}`, {
    ...options,
    signal,
    headers: { ...headers, Authorization: `Bearer ${credential}` },
  }).catch(() => {
    throw signal.aborted ? signal.reason : new Error("the server cannot be reached");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({})); // a proxy's errors are not JSON
  const { status } = response;
  throw Object.assign(new Error(error ?? `the server answered ${status}`), { status });
}
