// What stands above the results, or in their place: notes, nothing found, or a failure.

import { isReady } from "./api.js";
import { byId, element, fill, icon } from "./dom.js";
import { clearFilters } from "./filters.js";
import { change, clearQuery, current, isFilter, isSearch, remove } from "./state.js";
import { sentence } from "./wording.js";

const RECHECK_MILLISECONDS = 2000;

const action = (label, onclick) => element("button", { onclick }, label);
const worded = (message) => sentence(message, current().get("c"));

function show(symbol, heading, text, ...actions) {
  return fill(
    byId("message"),
    element("span.symbol", {}, icon(symbol)),
    element("h2", {}, heading),
    element("p", { role: "alert" }, text),
    element("div.actions", {}, actions),
  ).firstChild;
}

export const clearMessage = () => fill(byId("message"));

export function showNotes({ notes = [] } = {}) {
  fill(byId("notes"), notes.map((note) => element("p.note", {}, icon("note"), element("span", {}, worded(note)))));
}

function waysOut(state) {
  return [
    [...state.keys()].some(isFilter) && action("Clear the filters", clearFilters),
    state.has("returns") && action("Show every kind", () => change((next) => next.delete("returns"))),
    isSearch(state) && action("Start over", () => change(clearQuery)),
  ];
}

export function showNothing(state) {
  const ways = waysOut(state);
  if (!ways.some(Boolean)) return show("search", "No documents", "This collection has none to show.");
  const advice = ways[0] || ways[1] ? "Nothing matches with these filters." : "Try other words, or search with a file.";
  show("search", "No results", advice, ways);
}

export function showLostQuery() {
  const advice = "The server no longer has the file or document. If it was a file of yours, add it again.";
  show("note", "What you searched with is gone", advice, action("Start over", () => change(clearQuery)));
}

export function showNoCollections(restricted, retry) {
  const command = (text) => element("code", {}, text);
  const advice = restricted
    ? "This server shows only some collections or documents, and none of those is there now."
    : ["Run ", command("esmm demo"), " for a small example, or ", command("esmm index NAME FOLDER"), " for your own files."];
  show("mesh", "Nothing to search yet", advice, action("Look again", retry));
}

export function showFailure(error, retry) {
  if ([400, 404].includes(error.status)) {
    const ways = error.status === 400 ? waysOut(current()) : [];
    const home = action("Go to the start", () => change((state) => remove(state, () => true)));
    return show("note", "That search cannot be run", worded(error.message), ways.some(Boolean) ? ways : home);
  }
  const shown = show("note", "Something went wrong", worded(error.message), action("Try again", retry));
  if ([0, 502, 503].includes(error.status)) retryWhenReady(shown, retry);
}

async function retryWhenReady(message, retry) {
  while (message.isConnected) {
    await new Promise((resolve) => setTimeout(resolve, RECHECK_MILLISECONDS));
    if (message.isConnected && (await isReady()) && message.isConnected) return retry();
  }
}
