// The results of one search or sample, fetched a page at a time, and the counts of their metadata.

import { address, post } from "./api.js";
import { filtersOf, isSearch } from "./state.js";

const PAGE = 40;
const WINDOW = 200;
/** Each request names the results so far, and this many of the longest ids fit in one. */
export const MOST_SHOWN = 2000;
const EVERYTHING = { match_all: {} };

export class Listing {
  cards = [];
  /** The first page's answer, with its notes and total. */
  first = null;
  hasMore = true;

  /** `query` has the API's fields for the words, files and documents that are searched with. */
  constructor(state, query, signal) {
    Object.assign(this, { state, query, signal, collection: state.get("c") });
    this.isSample = !isSearch(state) && !state.has("sort");
  }

  /** Asks for the best of those not yet listed. An offset would repeat or skip some when the collection changes. */
  async next() {
    const unlisted = this.cards.length ? [{ bool: { must_not: { ids: { values: this.cards.map(({ id }) => id) } } } }] : [];
    const { state } = this;
    const answer = this.isSample
      ? await this.#post("/sample", state, unlisted, { k: PAGE + 1, seed: state.get("seed") ?? 0 })
      : await this.#search(state, unlisted, { k: PAGE + 1, sort: state.get("sort"), explain: isSearch(state) });
    const found = answer.hits ?? answer.documents;
    const page = found.slice(0, PAGE);
    this.first ??= answer;
    this.hasMore = found.length > PAGE;
    this.cards.push(...page);
    return page;
  }

  /** {field: {value: count}}. A field is counted without its own choices, which shows what one more would add. */
  async counts(fields) {
    const count = async (facets, ignored) => {
      const state = new URLSearchParams(this.state);
      state.delete(ignored);
      return facets.length ? (await this.#search(state, [], { k: 1, facets })).facets : {};
    };
    const chosen = fields.filter((field) => this.state.has(`is.${field}`));
    const others = fields.filter((field) => !chosen.includes(field));
    return Object.assign(...(await Promise.all([count(others), ...chosen.map((field) => count([field], `is.${field}`))])));
  }

  #search(state, filters, fields) {
    return this.#post("/search", state, isSearch(state) ? filters : [...filters, EVERYTHING], { ...this.query, window: WINDOW, ...fields });
  }

  #post(endpoint, state, filters, fields) {
    const narrowed = { filter: [...filtersOf(state), ...filters], returns: state.get("returns") };
    return post(address(this.collection, endpoint), { ...narrowed, ...fields }, this.signal);
  }
}
