// One file of the open document: a picture, a model that turns, a sound, a video or a page.

import { diagnose } from "./api.js";
import { element, fill, iconButton, refill } from "./dom.js";
import { Turntable, isServed, load, previewOf, sharpen, tile } from "./pictures.js";
import { play, player, silence } from "./players.js";
import { whereMatched, whyWithheld } from "./wording.js";

const STEP = 1 / 24;

export function showFile(stage, collection, card, item) {
  const picture = tile(card, item);
  const hint = element("p.hint", { role: "status" });
  const say = (...words) => fill(hint, ...words);
  const again = (other = item) => showFile(stage, collection, card, other);
  const onfailure = ({ message }) => say(`${message} `, element("button.link", { onclick: () => again() }, "Try again"));
  /** Loads a large picture. If that fails, it says why. */
  const fetched = async (url) => {
    picture.classList.add("loading");
    try {
      const loaded = await load(url, () => picture.isConnected, true);
      if (loaded || !picture.isConnected) return loaded;
      await diagnose(url);
      return await load(url, () => picture.isConnected, true);
    } catch (error) {
      onfailure(error);
    } finally {
      picture.classList.remove("loading");
    }
  };

  silence();
  refill(stage, picture, hint, isServed(item) && item.pages > 1 && pager(item, again));
  const large = previewOf(collection, card, item, { size: "large" });
  if (!isServed(item)) {
    if (item.name && item.modality !== "text") say([whereMatched(item), whyWithheld(item)].filter(Boolean).join(" "));
  } else if (["audio", "video"].includes(item.modality)) {
    const media = Object.assign(player(collection, card, item, { oncut: say, onfailure }), { controls: true });
    picture.after(media);
    say(whereMatched(item));
    if (item.modality === "video") play(media);
  } else if (item.modality === "mesh") {
    fetched(large).then((strip) => strip && (say("Drag to turn"), turnByHand(new Turntable(picture, strip))));
  } else if (item.modality === "image" || item.pages) {
    fetched(large).then((sharp) => sharp && sharpen(picture, sharp));
  }
}

function pager(item, turnTo) {
  const page = item.page ?? 1;
  const step = (name, label, to) => {
    const button = iconButton(name, label, () => to >= 1 && to <= item.pages && turnTo({ ...item, page: to }), ".quiet");
    button.dataset.key = name;
    button.ariaDisabled = to < 1 || to > item.pages;
    return button;
  };
  return element("div.pager", {}, step("left", "Previous page", page - 1), `Page ${page} of ${item.pages}`, step("right", "Next page", page + 1));
}

function turnByHand(turntable) {
  const picture = turntable.tile;
  Object.assign(picture, { tabIndex: 0, role: "img", ariaLabel: "3-D model. The arrow keys turn it." });
  picture.classList.add("turning");
  let held;
  picture.onpointerdown = ({ pointerId, clientX }) => {
    picture.setPointerCapture(pointerId);
    turntable.stop();
    held = clientX;
  };
  picture.onpointermove = ({ pointerId, clientX }) => {
    if (!picture.hasPointerCapture(pointerId)) return;
    turntable.turn((held - clientX) / picture.clientWidth);
    held = clientX;
  };
  picture.onkeydown = ({ key }) => {
    const by = { ArrowLeft: STEP, ArrowRight: -STEP }[key];
    if (by) turntable.stop(), turntable.turn(by);
  };
  turntable.spin();
}
