// The form of filters. A field's group is kept from search to search, so that it loses no click and no focus.

import { choices } from "./choices.js";
import { byId, closeOnBackdrop, element, fill, refill } from "./dom.js";
import { change, current, isFilter, remove, toggle } from "./state.js";
import { fieldName } from "./wording.js";

const FEW = 6;
const form = byId("filters");
const groups = new Map();

export const clearFilters = () => change((state) => remove(state, isFilter));

/** Makes the inputs agree with the state. One that is half typed is left alone. */
export function setFilters(state) {
  setCheckboxes(state);
  for (const input of form.querySelectorAll("input:not([type=checkbox])")) {
    const value = state.get(input.name) ?? "";
    if (input.value !== value && (value || input.validity.valid)) input.value = value;
  }
  const count = [...state.keys()].filter(isFilter).length;
  byId("filter-count").textContent = count || "";
  byId("clear-filters").hidden = !count;
}

/** Gives each useful field of the collection a group. `showCounts` fills those that list values. */
export function showFilters(overview, state) {
  const shown = offered(overview, state).map((facet) => groupOf(overview, facet));
  const { children } = byId("fields");
  if (shown.length !== children.length || shown.some((group, at) => group !== children[at])) {
    refill(byId("fields"), shown);
    setFilters(state);
  }
  byId("expression").placeholder = example(overview);
}

/** Lists each field's values with the counts that `count` gives, or else with the whole collection's. */
export async function showCounts(overview, state, count) {
  const facets = offered(overview, state).filter(({ type }) => type === "values");
  const counts = count && (await count(facets.map(({ field }) => field)));
  for (const facet of facets) {
    const { field } = facet;
    const values = counts ? Object.entries(counts[field] ?? {}) : facet.values.map(({ value, count }) => [value, count]);
    const unlisted = state.getAll(`is.${field}`).filter((value) => !values.some(([each]) => each === value));
    const all = [...values.filter(([value]) => value).sort((a, b) => b[1] - a[1]), ...unlisted.map((value) => [value, 0])];
    const group = groupOf(overview, facet);
    if (group.dataset.listed !== JSON.stringify(all)) {
      refill(group, group.firstChild, choices(group, field, all, values.length >= overview.most_values));
    }
    group.dataset.listed = JSON.stringify(all);
    group.hidden = !all.length;
  }
  setCheckboxes(state); // The user may by now be typing in another input.
}

function setCheckboxes(state) {
  for (const box of form.querySelectorAll("[type=checkbox]")) box.checked = state.getAll(box.name).includes(box.value);
}

function offered({ facets, documents }, state) {
  const isSet = ({ field }) => ["is", "min", "max"].some((test) => state.has(`${test}.${field}`));
  // A field that is the same everywhere, or different everywhere, narrows nothing in a useful way.
  const isUseful = ({ type, values, min, max }) =>
    type === "values" ? values.some(({ count }) => count < documents && (count > 1 || values.length <= FEW)) : min !== max;
  return facets.filter((facet) => isUseful(facet) || isSet(facet)).sort((a, b) => (b.type === "values") - (a.type === "values"));
}

function groupOf({ name }, facet) {
  const key = JSON.stringify([name, facet.field, facet.type]);
  if (!groups.has(key)) {
    const listsValues = facet.type === "values";
    groups.set(key, element("fieldset", { hidden: listsValues }, element("legend", {}, fieldName(facet.field)), !listsValues && range(facet)));
  }
  for (const input of groups.get(key).querySelectorAll("[data-end]")) input.placeholder = facet[input.dataset.end] ?? "";
  return groups.get(key);
}

function range({ field, type }) {
  // A date field reports a change for each digit of the year. With a minimum, only the last one is valid.
  const limits = type === "date" ? { min: "1000-01-01", max: "9999-12-31" } : { step: "any" };
  const bound = (end, word) => {
    const name = `${end}.${field}`;
    const labels = { "aria-label": `${field} ${word}`, "data-end": end, "data-key": name };
    const input = element("input", { type, name, ...labels, ...limits });
    return [(type === "date" || end === "max") && element("span", {}, word), input];
  };
  return element(`div.range.${type}`, {}, bound("min", "from"), bound("max", "to"));
}

/** An expression that this collection accepts. */
function example({ facets, modalities }) {
  const isPlain = (word = "") => /^[a-z]\w{0,11}$/.test(word);
  const facet = facets.find(({ field, values }) => isPlain(field) && isPlain(values[0]?.value));
  return facet ? `NOT ${facet.field}:${facet.values[0].value}` : `modalities:${Object.keys(modalities).find(isPlain) ?? "image"}`;
}

form.onsubmit = (event) => event.preventDefault();
form.onchange = ({ target: { type, name, value, checked, validity } }) => {
  if (type === "checkbox") return change((state) => toggle(state, name, value, checked));
  const wanted = validity.valid ? value.trim() : ""; // What is half typed or half erased is no filter.
  if (wanted !== (current().get(name) ?? "")) change((state) => state.set(name, wanted));
};
form.addEventListener("focusout", ({ target }) => target.validity?.valid === false && (target.value = ""));
byId("clear-filters").onclick = clearFilters;

// On a narrow screen, the one form moves into a sheet.
byId("show-filters").onclick = () => {
  byId("sheet").prepend(form);
  byId("sheet").showModal();
};
byId("hide-filters").onclick = () => byId("sheet").close();
byId("sheet").onclose = () => fill(byId("sidebar"), form);
closeOnBackdrop(byId("sheet"));
