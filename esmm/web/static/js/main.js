// Keeps the page in step with its address.

import { address, call } from "./api.js";
import { hideDetail, showDetail } from "./detail.js";
import { byId, toast } from "./dom.js";
import { setFilters, showCounts, showFilters } from "./filters.js";
import { addCards, clearCards, focusCard, focusedCard, showSkeleton } from "./grid.js";
import { Listing, MOST_SHOWN } from "./listing.js";
import { clearMessage, showFailure, showLostQuery, showNoCollections, showNotes, showNothing } from "./messages.js";
import { setWords, showQuery } from "./query.js";
import { change, current, isFilter, isSearch, listed, savePosition, savedPosition } from "./state.js";
import { setCollection, showCollections, showProgress, showToolbar } from "./toolbar.js";
import { fullScore } from "./why.js";

const STILL_MILLISECONDS = 200;

let visit = null; // One showing of one state: {key, stop, loaded, listing, context}.
let shownCollection = null;
let opened = null;

/** Follows the address. The results are fetched if it names others, or if they are wanted `anew`. */
async function update({ anew = false } = {}) {
  const state = listed();
  if (anew || visit?.key !== String(state)) {
    visit?.stop.abort();
    const started = (visit = { key: String(state), stop: new AbortController() });
    started.loaded = busy(started, () => load(started, state));
  }
  if (!current().has("open")) closeDocument();
  await visit.loaded;
  await openDocument().catch((error) => toast(error.message));
}

const retry = () => update({ anew: true });

async function busy(started, work) {
  document.body.setAttribute("aria-busy", true);
  try {
    await work();
  } catch (error) {
    if (started !== visit) return;
    if (started.listing) return toast(error.message);
    clearResults();
    hideDetail();
    showFailure(error, retry);
  } finally {
    if (started === visit) document.body.removeAttribute("aria-busy");
  }
}

function clearResults() {
  clearCards();
  clearMessage();
  showNotes();
  showProgress();
}

async function load(started, state) {
  const { signal } = started.stop;
  const name = state.get("c");
  setWords(state);
  setCollection(name);
  setFilters(state);
  document.title = [state.get("q"), name, "esmm"].filter(Boolean).join(" · ");
  if (!name) return chooseCollection(signal);
  if (shownCollection !== name) clearResults(), showSkeleton();
  shownCollection = name;
  document.body.classList.remove("bare");

  // Collections, fields and kinds come and go, so they are read again with every search.
  const offered = call("api/collections", { signal }).then(({ collections }) => showCollections(collections, name));
  const overview = call(address(name), { signal }).then((found) => {
    showFilters(found, state);
    showToolbar(found, state);
    return found;
  });
  const results = showResults(started, state, overview);
  const counts = Promise.allSettled([overview, results]).then(async () => {
    const { listing } = started;
    const narrowed = listing && (isSearch(state) || state.has("returns") || [...state.keys()].some(isFilter));
    if (!signal.aborted) await showCounts(await overview, state, narrowed && ((fields) => listing.counts(fields)));
  });
  // The results wait for none of the rest. If they fail, that is message enough.
  Promise.all([offered, counts]).catch((error) => started === visit && started.listing && toast(error.message));
  await results;
}

/** The collection goes into the address, so that a link means the same after another is added. */
async function chooseCollection(signal) {
  const { collections, restricted } = await call("api/collections", { signal });
  const choose = (state) => {
    state.set("c", collections[0]);
    state.set("open", current().get("open") ?? "");
  };
  if (collections.length) return change(choose, { replace: true });
  document.body.classList.add("bare");
  clearResults();
  showNoCollections(restricted, retry);
}

async function showResults(started, state, overview) {
  const { signal } = started.stop;
  const position = savedPosition();
  const query = await showQuery(state, overview, signal);
  if (!query) return clearResults(), showLostQuery();
  const listing = new Listing(state, query, signal);
  do await listing.next();
  while (listing.hasMore && listing.cards.length < position?.count);

  const focus = position ? position.focus : focusedCard() && listing.cards[0]?.id;
  started.listing = listing;
  started.context = { collection: listing.collection, returns: state.get("returns"), best: fullScore(listing.cards), ranked: !state.has("sort") };
  clearResults();
  showNotes(listing.first);
  addCards(listing.cards, started.context);
  showProgress(listing);
  if (!listing.cards.length) showNothing(state);
  scrollTo(0, position?.scroll ?? 0);
  if (focus) focusCard(focus, { preventScroll: true });
}

async function showMore() {
  const { listing, context } = visit;
  if (listing.cards.length >= MOST_SHOWN) return;
  const page = await listing.next();
  addCards(page, context);
  showProgress(listing);
  if (page.length) focusCard(page[0].id, { preventScroll: true });
  rememberPosition();
}

function rememberPosition() {
  if (!visit.listing || visit.key !== String(listed())) return;
  savePosition({ count: visit.listing.cards.length, scroll: scrollY, focus: focusedCard() ?? opened });
}

async function openDocument() {
  const id = current().get("open");
  const { listing, context } = visit;
  if (!id || !listing) return;
  const { cards } = listing;
  const at = cards.findIndex((card) => card.id === id);
  const card = cards[at] ?? (await call(address(listing.collection, "/document", { id })));
  if (current().get("open") !== id) return;
  opened = id;
  showDetail(card, { ...context, before: cards[at - 1], after: at < 0 ? undefined : cards[at + 1] });
}

function closeDocument() {
  hideDetail();
  if (opened !== null) focusCard(opened);
  opened = null;
}

byId("more").onclick = () => document.body.ariaBusy || busy(visit, showMore);
byId("skip").onclick = () => focusCard();
byId("words").onkeydown = (event) => {
  if (event.key !== "ArrowDown" || event.isComposing) return;
  event.preventDefault();
  focusCard();
};

let scrolling;
history.scrollRestoration = "manual";
addEventListener("scroll", () => {
  clearTimeout(scrolling);
  scrolling = setTimeout(rememberPosition, STILL_MILLISECONDS);
});
addEventListener("leaving", rememberPosition);
addEventListener("newsearch", retry);
for (const event of ["moved", "popstate"]) addEventListener(event, () => update());
update();
