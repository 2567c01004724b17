// One document, large: each of its files, why it matched, and its metadata.

import { address, call, diagnose } from "./api.js";
import { byId, closeOnBackdrop, element, fill, icon, iconButton, refill, toast } from "./dom.js";
import { fileOf, isServed, leadOf } from "./pictures.js";
import { silence } from "./players.js";
import { steer } from "./query.js";
import { showFile } from "./stage.js";
import { change, clearQuery, current, isSearch, leaveDocument, openDocument } from "./state.js";
import { whyList } from "./why.js";
import { kindOf, one, plain, titleOf } from "./wording.js";

const dialog = byId("detail");

export function hideDetail() {
  if (!dialog.firstChild) return;
  silence();
  fill(dialog);
  dialog.close();
}

export function showDetail(card, { collection, returns, before, after }) {
  const stage = element("div.stage");
  const tabs = element("div.items", { role: "group", "aria-label": "The document’s files" });
  const about = element("div.facts", {}, facts(card));
  let shown = (returns === "audio" && card.items.find((item) => item.modality === returns)) || leadOf(card, returns);

  const tab = (item, at) =>
    element(
      "button",
      { "aria-pressed": item === shown, "data-kind": kindOf(item.modality), "data-key": at, onclick: () => show(item) },
      icon(kindOf(item.modality)),
      element("bdi", {}, item.name ?? one(item.modality)),
    );
  const showTabs = () => refill(tabs, card.items.filter((item) => item.modality !== "text" || item.name).map(tab));
  const show = (item) => {
    shown = item;
    showFile(stage, collection, card, item);
    showTabs();
    Object.assign(save, { hidden: !isServed(item), ariaLabel: `Download ${item.name}` });
  };
  const neighbour = (name, label, other) =>
    Object.assign(iconButton(name, label, () => openDocument(other.id), ".quiet"), { disabled: !other });
  const save = iconButton("download", "Download", () => download(collection, card, shown), ".quiet.download");
  const close = iconButton("close", "Close", () => dialog.close(), ".quiet");
  const buttons = [neighbour("left", "Previous", before), neighbour("right", "Next", after), element("span"), save, close];
  for (const button of buttons) button.dataset.key = button.title;

  refill(dialog, element("nav", {}, buttons), element("div.viewer", {}, stage, tabs), about);
  const keptFocus = dialog.contains(document.activeElement);
  if (!dialog.open) dialog.showModal();
  if (!keptFocus) byId("detail-title").focus({ preventScroll: true });
  show(shown);
  dialog.onkeydown = ({ key, target, altKey, metaKey }) => {
    const other = { ArrowLeft: before, ArrowRight: after }[key];
    if (other && !altKey && !metaKey && !target.closest(".stage")) openDocument(other.id);
  };

  // A result has only the first of many files, and the beginning of a long text.
  const complete = ({ items, text }) => {
    const keyOf = ({ modality, name, file }) => JSON.stringify([modality, name, file]);
    const listed = new Set(card.items.map(keyOf));
    card = { ...card, text, items: [...card.items, ...items.filter((item) => !listed.has(keyOf(item)))] };
    refill(about, facts(card));
    showTabs();
    if (shown.modality === "text") show(shown);
  };
  const failed = ({ message }) => toast(`Only the beginning of this document is shown. ${message}`);
  if (card.cut) call(address(collection, "/document", { id: card.id, whole: true })).then((whole) => stage.isConnected && complete(whole), failed);
}

async function download(collection, card, item) {
  try {
    await diagnose(fileOf(collection, card, item));
    element("a", { href: fileOf(collection, card, item, { companions: true }), download: "" }).click();
  } catch (error) {
    toast(error.message);
  }
}

function facts(card) {
  const title = titleOf(card);
  const section = (heading, content) => content && element("section", {}, element("h3", {}, heading), content);
  const similar = () =>
    change((state) => {
      clearQuery(state);
      state.delete("sort");
      state.set("like", card.id);
    });
  const entries = Object.entries(card.meta).filter(([, value]) => value !== null && plain(value));
  const row = ([name, value]) => [element("dt", {}, name), element("dd", {}, element("bdi", {}, plain(value)))];
  const steering = (role, symbol, word) =>
    element("button", { onclick: () => steer(role, card.id), "aria-label": `${word} like this` }, icon(symbol), word);
  return [
    element("h2", { id: "detail-title", dir: "auto", tabIndex: -1, "data-key": "title" }, title),
    title !== card.id && element("p.id", {}, card.id),
    element(
      "div.actions",
      {},
      element("button.primary", { onclick: similar }, icon("search"), "Find similar"),
      isSearch(current()) && [steering("like", "plus", "More"), steering("unlike", "minus", "Less")],
    ),
    section("Why it matched", whyList(card)),
    section("Metadata", entries.length > 0 && element("dl", {}, entries.map(row))),
    section("Words", card.text.trim() !== title && card.text && element("p.words", { dir: "auto" }, card.text)),
  ];
}

dialog.onclose = () => {
  if (!dialog.open && dialog.firstChild && current().has("open")) leaveDocument();
};
closeOnBackdrop(dialog);
