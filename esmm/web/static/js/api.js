// Calls to the server. Addresses are relative, so the page also works below a proxy's prefix.

import { askForToken } from "./signin.js";

export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

let signIns = 0;

export function address(collection, endpoint = "", parameters = {}) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null)));
  return `api/collections/${encodeURIComponent(collection)}${endpoint}${query && `?${query}`}`;
}

function unanswered(error) {
  if (error.name === "AbortError") throw error;
  throw new Failure(0, "The server does not answer. Check that esmm serve is still running.");
}

async function send(url, options) {
  const response = await fetch(url, options).catch(unanswered);
  if (response.ok) return response;
  const answer = await response.json().catch(() => null);
  throw new Failure(response.status, answer?.error ?? `The server answered ${response.status}.`);
}

async function signIn(token) {
  await send("api/session", { method: "POST", headers: { authorization: `Bearer ${token}` } });
  signIns++;
}

/** Sends a request. If the server wants its token, the user is asked for it, and the request is sent again. */
async function sendSignedIn(url, options) {
  for (;;) {
    const before = signIns;
    try {
      return await send(url, options);
    } catch (error) {
      if (error.status !== 401) throw error;
      if (signIns === before) await askForToken(signIn);
    }
  }
}

/** Keeps the digits of an integer that is too large for a Number. */
const exactly = (key, value, { source = "" } = {}) => (/^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? BigInt(source) : value);

export async function call(url, options = {}) {
  const text = await (await sendSignedIn(url, options)).text().catch(unanswered);
  options.signal?.throwIfAborted();
  return JSON.parse(text, exactly);
}

export function post(url, fields, signal) {
  const headers = { "content-type": "application/json" };
  return call(url, { method: "POST", headers, body: JSON.stringify(fields), signal });
}

export function upload(collection, file, signal) {
  const body = new FormData();
  body.append("file", file);
  return call(address(collection, "/uploads"), { method: "POST", body, signal });
}

/**
 * Pictures, players and links never learn why an address failed, so this asks for its first byte.
 * It throws the server's reason. Otherwise it resolves to whether the user had to sign in.
 */
export async function diagnose(url) {
  const before = signIns;
  const response = await sendSignedIn(url, { headers: { range: "bytes=0-0" }, cache: "no-store" });
  response.body?.cancel();
  return signIns !== before;
}

export const isReady = () => send("api/health").then(() => true, () => false);
