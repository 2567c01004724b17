// The page's whole state is its address, so every search can be bookmarked, shared and gone back to.
//
//   c  collection      q  words           like, unlike  document ids     file, unfile  upload ids
//   w.MODALITY weight  returns  modality  is.FIELD, min.FIELD, max.FIELD, where  filters
//   sort  field        seed  which sample open  the document being shown

import { byId } from "./dom.js";

export const PARTS = ["like", "unlike", "file", "unfile"];
/** The field whose values are paths. Choosing one chooses all below it. */
export const FOLDER = "folder";

export const current = () => new URLSearchParams(location.search);
export const isFilter = (name) => /^(is\.|min\.|max\.|where$)/.test(name);
export const isSearch = (state) => ["q", "like", "file"].some((name) => state.has(name));

const urlOf = (state) => (state.size ? `?${state}` : location.pathname);
const sorted = (state) => JSON.stringify([...state].sort());
const announce = (name) => dispatchEvent(new Event(name));

/** The state, less the open document. */
export function listed() {
  const state = current();
  state.delete("open");
  return state;
}

/**
 * Applies `edit` to a copy of the state, goes there, and has the results fetched anew.
 * Words that are typed but not yet entered go with it. Parameters that it leaves empty are dropped.
 */
export function change(edit = () => {}, { replace = false } = {}) {
  const edited = listed();
  edited.set("q", byId("words").value.trim());
  edit(edited);
  const state = new URLSearchParams([...edited].filter(([, value]) => value));
  if (!isSearch(state)) clearQuery(state); // "Less like" alone is no search.
  announce("leaving");
  const stays = replace || sorted(state) === sorted(current());
  history[stays ? "replaceState" : "pushState"](null, "", urlOf(state));
  announce("newsearch");
}

export function openDocument(id) {
  const state = current();
  const replace = state.has("open");
  state.set("open", id);
  announce("leaving");
  if (replace) history.replaceState(history.state, "", urlOf(state));
  else history.pushState({ ...history.state, overResults: true }, "", urlOf(state));
  announce("moved");
}

/** Goes back if the results are the previous entry, so that closing a document leaves no second copy of them. */
export function leaveDocument() {
  if (history.state?.overResults) return history.back();
  history.replaceState(history.state, "", urlOf(listed()));
  announce("moved");
}

/** How far the user had come in this entry of the history: {count, scroll, focus}. */
export const savedPosition = () => history.state?.position;
export const savePosition = (position) => history.replaceState({ ...history.state, position }, "");

export function remove(state, unwanted) {
  for (const name of [...state.keys()].filter(unwanted)) state.delete(name);
}

export function clearQuery(state) {
  remove(state, (name) => name === "q" || name.startsWith("w.") || PARTS.includes(name));
}

export function toggle(state, name, value, on) {
  const others = state.getAll(name).filter((each) => each !== value);
  state.delete(name);
  for (const each of on ? [...others, value] : others) state.append(name, each);
}

/** The filters, as the API takes them. Values go into Query DSL as they are, so none needs escaping. */
export function filtersOf(state) {
  const clauses = [...new Set(state.keys())].flatMap((name) => {
    const [, test, field] = name.match(/^(is|min|max)\.(.*)/s) ?? [];
    if (test === "is") return anyOf(field, state.getAll(name));
    return test ? { range: { [field]: { [test === "min" ? "gte" : "lte"]: state.get(name) } } } : [];
  });
  return [...(clauses.length ? [{ bool: { filter: clauses } }] : []), ...state.getAll("where")];
}

function anyOf(field, values) {
  const terms = { terms: { [field]: values } };
  if (field !== FOLDER) return terms;
  return { bool: { should: [terms, ...values.map((value) => ({ prefix: { [field]: `${value}/` } }))] } };
}
