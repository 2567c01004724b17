// The results, as cards. The grid is one stop for the Tab key, and the arrows move within it.

import { byId, element, fill, icon, iconButton } from "./dom.js";
import { Turntable, forgetTiles, isServed, leadOf, load, previewOf, sharpenWhenSeen, tile } from "./pictures.js";
import { playButton, silence } from "./players.js";
import { steer } from "./query.js";
import { current, isSearch, openDocument } from "./state.js";
import { whyBar } from "./why.js";
import { clock, kindOf, modalitiesOf, one, titleOf } from "./wording.js";

const HOVER_MILLISECONDS = 150;
const UNSURE = 0.5;
const grid = byId("grid");

export function showSkeleton() {
  fill(grid, Array.from({ length: 15 }, () => element("li.card.skeleton", { "aria-hidden": true }, element("span.tile"))));
}

export function clearCards() {
  silence();
  forgetTiles();
  fill(grid);
}

const cardNodes = () => [...grid.querySelectorAll(".card[data-id]")];

/** `context` has the collection's name, the wanted modality, the best score, and whether the order is by score. */
export function addCards(cards, context) {
  for (const card of cards) {
    const node = cardOf(card, context);
    node.classList.toggle("unsure", context.ranked && card.confidence < UNSURE);
    const crosses = node.matches(".unsure") && grid.firstChild && !grid.querySelector(".unsure");
    if (crosses) grid.append(element("li.divider", {}, "Less certain matches"));
    grid.append(node);
  }
  if (cards.length && !grid.querySelector(".current")) makeCurrent(cardNodes()[0]);
}

/** The id of the card that has the focus, if one does. */
export const focusedCard = () => document.activeElement.closest(".card")?.dataset.id;

export function focusCard(id, options) {
  const card = id === undefined ? grid.querySelector(".current") : cardNodes().find((each) => each.dataset.id === id);
  card?.querySelector(".open").focus(options);
}

function cardOf(card, { collection, returns, best }) {
  const title = titleOf(card);
  const lead = leadOf(card, returns);
  const picture = tile(card, lead);
  const open = () => openDocument(card.id);
  sharpenWhenSeen(picture, collection, card, lead);
  const sound = card.items.find((item) => item.modality === "audio" && item.name);
  const kinds = modalitiesOf(card).map((modality) =>
    element("span", { "data-kind": kindOf(modality), title: one(modality), role: "img" }, icon(kindOf(modality))),
  );
  const node = element(
    "li.card",
    { "data-id": card.id },
    element(
      "button.open",
      { onclick: open },
      picture,
      element("bdi.title", {}, title),
      element("span.line", {}, element("bdi", {}, subtitleOf(card, title)), element("span.kinds", {}, kinds)),
      whyBar(card, best),
    ),
    element(
      "div.over",
      {},
      lead.modality === "video" ? watchButton(lead, open) : sound && playButton(collection, card, sound),
      lead.page > 1 && element("span.page", {}, `Page ${lead.page}`),
      iconButton("plus", "More like this", () => steer("like", card.id), ".like"),
      isSearch(current()) && iconButton("minus", "Less like this", () => steer("unlike", card.id), ".unlike"),
    ),
  );
  setTabStops(node, -1);
  node.addEventListener("focusin", () => makeCurrent(node));
  const mesh = card.items.find((item) => item.modality === "mesh");
  if (isServed(mesh)) turnOnHover(node, picture, previewOf(collection, card, mesh, { size: "large" }));
  return node;
}

function watchButton(video, onclick) {
  const labels = { "aria-label": `Play ${video.name}`, "aria-disabled": !isServed(video) };
  return element("button.play", { onclick, ...labels }, icon("play"), video.start > 0 && clock(video.start));
}

function subtitleOf(card, title) {
  if (title === card.meta.name && typeof card.meta.folder === "string") return card.meta.folder;
  if (card.id !== title && !card.id.endsWith(`/${title}`)) return card.id;
  const folder = card.id.slice(0, -title.length).replace(/\/$/, "");
  return folder || (Object.values(card.meta).find((value) => typeof value === "string") ?? "");
}

function turnOnHover(node, picture, url) {
  let turntable;
  const wanted = () => node.isConnected && node.matches(":hover, :has(:focus-visible)");
  const stop = () => turntable?.remove();
  const turn = async () => {
    picture.classList.add("loading");
    const strip = turntable?.strip ?? (await load(url, wanted, true));
    picture.classList.remove("loading");
    if (!strip || !wanted()) return;
    stop();
    turntable = new Turntable(picture, strip);
    turntable.spin();
  };
  const start = ({ pointerType }) => pointerType !== "touch" && setTimeout(() => wanted() && turn(), HOVER_MILLISECONDS);
  for (const event of ["pointerenter", "focusin"]) node.addEventListener(event, start);
  for (const event of ["pointerleave", "focusout"]) node.addEventListener(event, stop);
}

function setTabStops(card, index) {
  card?.classList.toggle("current", index === 0);
  card?.querySelectorAll("button").forEach((button) => (button.tabIndex = index));
}

function makeCurrent(card) {
  setTabStops(grid.querySelector(".current"), -1);
  setTabStops(card, 0);
}

grid.onkeydown = (event) => {
  const card = event.target.closest(".card");
  if (!card || event.ctrlKey || event.metaKey || event.altKey) return;
  const cards = cardNodes();
  const column = cards.filter(({ offsetLeft }) => offsetLeft === card.offsetLeft);
  const beside = (among, step) => among[among.indexOf(card) + step];
  const targets = {
    ArrowLeft: beside(cards, -1),
    ArrowRight: beside(cards, 1),
    ArrowUp: beside(column, -1),
    ArrowDown: beside(column, 1),
    Home: cards[0],
    End: cards.at(-1),
  };
  const button = { "+": ".like", "=": ".like", "-": ".unlike", p: ".play", P: ".play" }[event.key];
  if (event.key === "ArrowUp" && !targets.ArrowUp) byId("words").focus();
  else if (event.key in targets) targets[event.key]?.querySelector(".open").focus();
  else if (button) card.querySelector(button)?.click();
  else return;
  event.preventDefault();
};
