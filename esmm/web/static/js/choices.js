// A field's values as checkboxes: a list that unfolds, or a tree of folders.

import { element, iconButton } from "./dom.js";
import { FOLDER } from "./state.js";
import { number } from "./wording.js";

const FEW = 6;
const expanded = new Set();

/** `values` are pairs of a value and its count. `cut` says that the field has more. */
export function choices(group, field, values, cut) {
  const rows = field === FOLDER ? branches(field, treeOf(values)) : values.map(([value, count]) => choice(field, value, value, count));
  const rare = rows.length > FEW + 1 ? rows.slice(FEW) : [];
  for (const row of rare) row.classList.add("rare");
  const label = () => (group.classList.contains("unfolded") ? "Show fewer" : "Show more");
  const fold = ({ target }) => {
    group.classList.toggle("unfolded");
    target.textContent = label();
  };
  const note = `These are the ${number(values.length)} commonest. Use an expression for others.`;
  return [
    rows,
    cut && element(rare.length ? "p.cut.rare" : "p.cut", {}, note),
    rare.length > 0 && element("button.link", { onclick: fold, "data-key": "fold" }, label()),
  ];
}

function choice(field, value, label, count) {
  return element(
    "label.choice",
    { title: value },
    element("input", { type: "checkbox", name: `is.${field}`, value, "data-key": `${field}=${value}` }),
    element("bdi", {}, label),
    element("span.count", {}, number(count)),
  );
}

/** Maps each top folder's name to {path, count, below}. A folder's count includes those below it. */
function treeOf(values) {
  const top = new Map();
  for (const [value, count] of values) {
    let level = top;
    for (const { 0: name, index } of value.matchAll(/[^/]+/g)) {
      if (!level.has(name)) level.set(name, { path: value.slice(0, index + name.length), count: 0, below: new Map() });
      level.get(name).count += count;
      level = level.get(name).below;
    }
  }
  return top;
}

function branches(field, level) {
  const byName = ([a], [b]) => a.localeCompare(b, undefined, { numeric: true });
  return [...level].sort(byName).map(([name, { path, count, below }]) => {
    const expand = () => {
      if (!expanded.delete(path)) expanded.add(path);
      opener.ariaExpanded = expanded.has(path);
    };
    const opener = below.size > 0 && iconButton("right", `Folders in ${name}`, expand, ".quiet.opener");
    if (opener) opener.ariaExpanded = expanded.has(path);
    return element("div.branch", {}, opener, choice(field, path, name, count), branches(field, below));
  });
}
