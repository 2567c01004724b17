// A document's picture: the stored thumbnail at once, a sharper preview when it comes, and a mesh that turns.

import { address } from "./api.js";
import { element, icon } from "./dom.js";
import { kindOf, modalitiesOf } from "./wording.js";

const AT_ONCE = 3; // A browser has six connections to a server. Searches must not wait for one.
const SECONDS_A_TURN = 3;
const THUMBNAIL_PIXELS = 128;
const MOST_CROPPED = 1.55; // A picture longer than this is shown whole, and others fill their square.
const waiting = [];
let running = 0;

export const fileOf = (collection, card, item, more) => address(collection, "/media", { id: card.id, file: item.file, ...more });

export const previewOf = (collection, card, { file, start, page }, more) =>
  address(collection, "/preview", { id: card.id, file, start, page, ...more });

export const isServed = (item) => item?.file != null;
const hasPreview = (item) => isServed(item) && (["image", "mesh", "video"].includes(item.modality) || item.pages > 0);

/** The item to show first: of the wanted modality, with the matching moment or page, or else like the thumbnail's. */
export function leadOf({ items }, wanted) {
  const first = (modality) => items.find((item) => item.modality === modality);
  const pictured = items.find((item) => item.pictured) ?? first(modalitiesOf({ items })[0]);
  const matched = items.find(({ start, page }) => (start ?? page) != null);
  return [first(wanted), matched, first(pictured.modality)].find(hasPreview) ?? pictured;
}

/** Resolves to a loaded picture, or to null if there is none or it is no longer `wanted`. The newest urgent one goes first. */
export function load(url, wanted, urgent) {
  return new Promise((resolve) => {
    waiting[urgent ? "unshift" : "push"](async () => {
      if (!wanted()) return resolve(null);
      const picture = element("img", { src: url, alt: "", draggable: false });
      resolve(await picture.decode().then(() => picture, () => null));
    });
    queueMicrotask(proceed);
  });
}

async function proceed() {
  while (running < AT_ONCE && waiting.length) {
    running++;
    await waiting.shift()();
    running--;
  }
}

const whenSeen = new WeakMap();
const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      watcher.unobserve(target);
      whenSeen.get(target)();
    }
  },
  { rootMargin: "200px" },
);

/** Forgets the tiles that were never seen. Call it before replacing them. */
export const forgetTiles = () => watcher.disconnect();

/** The stored thumbnail if it shows this very file, or else an icon or the words. */
export function tile(card, item) {
  const { modality } = item;
  const node = element("span.tile", { "data-kind": kindOf(modality) });
  if (!isServed(item)) node.style.setProperty("--pixels", THUMBNAIL_PIXELS);
  if (card.thumbnail && item.pictured) {
    node.append(element("img", { src: card.thumbnail, alt: "", draggable: false, onload: ({ target }) => fit(node, target) }));
  } else {
    node.append(modality === "text" ? element("span.excerpt", { dir: "auto" }, card.text) : icon(kindOf(modality)));
  }
  return node;
}

function fit(node, { naturalWidth: width, naturalHeight: height }) {
  node.classList.toggle("oblong", Math.max(width / height, height / width) > MOST_CROPPED);
}

export function sharpen(node, picture) {
  node.firstChild.replaceWith(picture);
  node.style.setProperty("--pixels", Math.max(picture.naturalWidth, picture.naturalHeight));
  fit(node, picture);
}

/** Once the tile scrolls into view, the server's preview replaces its thumbnail. */
export function sharpenWhenSeen(node, collection, card, item) {
  if (!hasPreview(item)) return;
  whenSeen.set(node, async () => {
    const picture = await load(previewOf(collection, card, item), () => node.isConnected);
    if (picture) sharpen(node, picture);
  });
  watcher.observe(node);
}

/** Turns a mesh's tile, by drawing one frame at a time of a strip of views. */
export class Turntable {
  #angle = 0; // in turns
  #spinning = false;
  #request = 0;

  constructor(tileNode, strip) {
    this.tile = tileNode;
    this.strip = strip;
    this.canvas = element("canvas", { width: strip.naturalHeight, height: strip.naturalHeight });
    this.tile.append(this.canvas);
    this.turn(0);
  }

  remove() {
    this.stop();
    this.canvas.remove();
  }

  turn(by) {
    this.#angle = (((this.#angle + by) % 1) + 1) % 1;
    const side = this.canvas.width;
    const frame = Math.floor((this.#angle * this.strip.naturalWidth) / side);
    if (this.canvas.dataset.frame === String(frame)) return;
    this.canvas.dataset.frame = frame;
    this.canvas.getContext("2d").drawImage(this.strip, -frame * side, 0);
  }

  spin() {
    if (this.#spinning || matchMedia("(prefers-reduced-motion: reduce)").matches) return;
    this.#spinning = true;
    let before;
    const step = (now) => {
      this.turn((now - (before ?? now)) / 1000 / SECONDS_A_TURN);
      before = now;
      if (this.tile.isConnected) this.#request = requestAnimationFrame(step);
    };
    this.#request = requestAnimationFrame(step);
  }

  stop() {
    this.#spinning = false;
    cancelAnimationFrame(this.#request);
  }
}
