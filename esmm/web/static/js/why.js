// Why a hit matched: the shares of its score, by the names that the search gave its clauses.

import { element } from "./dom.js";
import { kindOf } from "./wording.js";

const LIKENESS = new Map([
  ["image", "Looks like"],
  ["mesh", "Shaped like"],
  ["audio", "Sounds like"],
]);

/** A pattern of the names of clauses, their colour, and their label. */
const REASONS = [
  [/^space$/, "space", "Related through the collection"],
  [/^joint model/, "other", "Similar in meaning"],
  [/^same item$/, "other", "Holds an item of the query"],
  [/^name$/, "text", "Has this name"],
  [/^(?:word|code) (.*)/s, "text", "Has the word “$1”"],
  [/^suits (.*)/s, "text", "Fits the word “$1”"],
  [/^all words$/, "text", "Has all the words"],
  [/^words\b/, "text", "Has the words"],
  [/passage$/, "text", "Has the words in one passage"],
  [/^[^\s(]+ as (.*)/s, "text", "Has the word “$1”"],
];

function reason(name) {
  const [pattern, kind, label] = REASONS.find(([each]) => each.test(name)) ?? [];
  if (pattern) return { kind, label: label.replace("$1", () => name.match(pattern)[1]) };
  const [, modality, file] = name.match(/^(\S+)(?: \d+)?(?: \((.*)\))?$/s) ?? [];
  if (!modality) return { kind: "other", label: name };
  return { kind: kindOf(modality), label: `${LIKENESS.get(modality) ?? "Close to"} ${file ?? `the query’s ${modality}`}` };
}

/** Clauses that have the same label count as one. */
function reasonsOf(hit) {
  const reasons = new Map();
  for (const [name, share] of Object.entries(hit.why ?? {}).filter(([, share]) => share > 0)) {
    const { kind, label } = reason(name);
    reasons.set(label, { kind, label, share: share + (reasons.get(label)?.share ?? 0) });
  }
  return [...reasons.values()];
}

/** The score that fills a bar. A copy of the query scores so high that it would leave all the others empty. */
export function fullScore(hits) {
  return Math.min(hits[0]?.score, 2 * hits[Math.floor(hits.length / 2)]?.score);
}

/** One bar, as long as the hit's score is against `best`, in the colours of its reasons. */
export function whyBar(hit, best) {
  const reasons = reasonsOf(hit).sort((a, b) => (b.kind === "space") - (a.kind === "space"));
  const piece = ({ share, kind }) => element("span", { "data-kind": kind, "--share": share / Math.max(best, hit.score) });
  const title = reasons.map(({ label }) => label).join("\n");
  return reasons.length > 0 && element("span.bar", { title, "aria-hidden": true }, reasons.map(piece));
}

export function whyList(hit) {
  const row = ({ share, kind, label }) =>
    element(
      "li",
      { "data-kind": kind },
      element("bdi", {}, label),
      element("span.count", {}, `${Math.round((100 * share) / hit.score)}%`),
      element("span.bar", {}, element("span", { "--share": share / hit.score })),
    );
  const reasons = reasonsOf(hit);
  return reasons.length > 0 && element("ul.why", {}, reasons.map(row));
}
