// What things are called on the page.

const KINDS = new Map([
  ["image", ["Picture", "Pictures"]],
  ["mesh", ["3-D model", "3-D models"]],
  ["video", ["Video", "Videos"]],
  ["pdf", ["PDF", "PDFs"]],
  ["audio", ["Sound", "Sounds"]],
  ["text", ["Words", "Words"]],
]);

const WITHHELD = {
  outside: "To open this file, the server must be started with --media and its folder.",
  remote: "This file was indexed by its URL, so the server has only what it stored of it.",
  gone: "This file has been moved or deleted since it was indexed.",
};

/** The name of a modality's icon and colour. */
export const kindOf = (modality) => (KINDS.has(modality) ? modality : "other");
export const one = (modality) => KINDS.get(modality)?.[0] ?? modality;
export const many = (modality) => KINDS.get(modality)?.[1] ?? modality;
export const fieldName = (field) => field.replaceAll("_", " ").replace(/^./u, (first) => first.toUpperCase());
export const whyWithheld = ({ withheld }) => WITHHELD[withheld];
export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
/** A message with a capital, unless it begins with the collection's name. */
export const sentence = (message, name) =>
  message.startsWith(`${name} `) ? message : message.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase());

export function inOrder(modalities) {
  const all = new Set(modalities);
  return [...new Set([...[...KINDS.keys()].filter((known) => all.has(known)), ...all])];
}

export const modalitiesOf = (card) => inOrder(card.items.map((item) => item.modality));

export function titleOf(card) {
  const named = [card.meta.title, card.meta.name].find((value) => typeof value === "string" && value.trim());
  return (named || card.text.trim().split("\n")[0] || card.id.split("/").pop() || card.id).slice(0, 200);
}

export function clock(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const padded = (part) => String(part).padStart(2, "0");
  return hours ? `${hours}:${padded(minutes)}:${padded(rest)}` : `${minutes}:${padded(rest)}`;
}

export function whereMatched({ start, page }) {
  if (page > 1) return `The match is on page ${page}.`;
  return start > 0 ? `The match begins at ${clock(start)}.` : "";
}

export function plain(value) {
  if (Array.isArray(value)) return value.map(plain).join(", ");
  if (value === null || typeof value !== "object") return String(value);
  return `{${Object.entries(value).map(([name, inner]) => `${name}: ${plain(inner)}`).join(", ")}}`;
}
