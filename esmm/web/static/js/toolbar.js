// Around the results: the collection, the kind of result, the order, and how many are shown.

import { byId, element, fill, icon, refill } from "./dom.js";
import { MOST_SHOWN } from "./listing.js";
import { change, isSearch, remove } from "./state.js";
import { counted, fieldName, inOrder, kindOf, many, number } from "./wording.js";

const ENDS = { number: ["highest first", "lowest first"], date: ["newest first", "oldest first"] };

/** Replacing the options would close an open list, so that is done only when they differ. */
function offer(select, options, chosen) {
  if (JSON.stringify([...select.options].map(({ value, text }) => [value, text])) !== JSON.stringify(options)) {
    fill(select, options.map(([value, text]) => element("option", { value }, text)));
  }
  select.value = chosen;
}

export function setCollection(name) {
  byId("collection").value = name;
  byId("home").search = name ? new URLSearchParams({ c: name }) : "";
}

export function showCollections(names, chosen) {
  offer(byId("collection"), [...new Set([...names, chosen])].map((name) => [name, name]), chosen);
}

export function showToolbar(overview, state) {
  showReturns(overview, state);
  const chosen = state.get("sort") ?? "";
  const orders = overview.facets
    .filter(({ type, min, max }) => type in ENDS && min !== max)
    .flatMap(({ field, type }) => [`-${field}`, field].map((value, end) => [value, `${fieldName(field)}, ${ENDS[type][end]}`]));
  if (chosen && !orders.some(([value]) => value === chosen)) orders.push([chosen, chosen]);
  offer(byId("sort"), [["", isSearch(state) ? "Best match" : "Shuffled"], ...orders], chosen);
  byId("sort").hidden = !orders.length;
}

function showReturns({ modalities }, state) {
  const chosen = state.get("returns") ?? "";
  const tab = (modality) =>
    element(
      "button",
      {
        "aria-pressed": modality === chosen,
        "data-key": `returns=${modality}`,
        "data-kind": kindOf(modality),
        onclick: () => change((next) => next.set("returns", modality)),
      },
      modality && icon(kindOf(modality)),
      modality ? many(modality) : "All",
    );
  const names = inOrder(Object.keys(modalities));
  const tabs = byId("returns");
  const shown = JSON.stringify([names, chosen]);
  if (tabs.dataset.shown !== shown) refill(tabs, (names.length > 1 || chosen) && ["", ...names].map(tab));
  tabs.dataset.shown = shown;
}

/** Says how much of the listing is shown, and offers more. Without one, it shows nothing. */
export function showProgress(listing) {
  const count = listing?.cards.length;
  const full = count >= MOST_SHOWN && listing.hasMore;
  byId("summary").textContent = count ? summaryOf(listing) : "";
  byId("more").hidden = !count || !listing.hasMore || full;
  byId("limit").textContent = full ? `The page shows up to ${number(MOST_SHOWN)} results. Narrow the search to see others.` : "";
  byId("shuffle").hidden = !(count && listing.isSample && listing.hasMore);
}

function summaryOf({ cards, first, hasMore, isSample, state }) {
  if (!hasMore) return counted(cards.length, isSearch(state) ? "result" : "document");
  if (isSearch(state)) return `${state.has("sort") ? "First" : "Best"} ${counted(cards.length, "result")}`;
  return `${isSample ? "A sample" : number(cards.length)} of ${counted(first.total, "document")}`;
}

byId("collection").onchange = ({ target }) =>
  change((state) => {
    remove(state, (name) => name !== "q");
    state.set("c", target.value);
  });
byId("sort").onchange = ({ target }) => change((state) => state.set("sort", target.value));
byId("shuffle").onclick = () => change((state) => state.set("seed", (Number(state.get("seed")) || 0) + 1));
