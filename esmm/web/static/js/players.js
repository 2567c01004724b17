// Plays one sound or video at a time: the file itself, or the server's clip if the browser cannot decode it.

import { diagnose } from "./api.js";
import { element, fill, icon, toast } from "./dom.js";
import { fileOf, isServed, previewOf } from "./pictures.js";
import { clock, whyWithheld } from "./wording.js";

const CLIP_SECONDS = 20;

let playing = null;

export const silence = () => playing?.pause();

/** An <audio> or <video> that begins at the moment which matched. `oncut` is told if it holds only a part. */
export function player(collection, card, item, { oncut, onfailure }) {
  const start = item.start ?? 0;
  const sources = [`${fileOf(collection, card, item)}#t=${start}`, previewOf(collection, card, item, { size: "large" })];
  const media = element(item.modality, { src: sources[0], preload: "metadata", playsInline: true });
  const recover = async () => {
    try {
      if (!(await diagnose(sources[0]))) sources.shift();
      if (!sources.length) throw new Error(`This browser cannot play ${item.name}.`);
      const { paused } = media;
      media.src = sources[0];
      if (!paused) play(media);
    } catch (error) {
      media.pause();
      onfailure(error);
    }
  };
  media.onerror = recover;
  media.onloadedmetadata = () => {
    if (media.videoWidth === 0) return recover(); // The browser knows the sound's codec, but not the picture's.
    if (sources.length > 1 || !(start || media.duration > CLIP_SECONDS - 0.5)) return;
    const span = `${clock(start)} to ${clock(start + Math.round(media.duration))}`;
    oncut(`This browser cannot play the file itself, so this is only ${span}. Download it for the rest.`);
  };
  media.addEventListener("play", () => {
    if (playing !== media) silence();
    playing = media;
  });
  return media;
}

/** A failure reaches the player's `onerror`, and a browser that forbids playing unasked shows its controls. */
export const play = (media) => media.play().catch(() => {});

export function playButton(collection, card, item) {
  let audio;
  const show = () => {
    const on = Boolean(audio && !audio.paused);
    button.setAttribute("aria-pressed", on);
    button.style.setProperty("--played", on ? audio.currentTime / audio.duration || 0 : 0);
    if (button.dataset.on === String(on)) return;
    button.dataset.on = on;
    fill(button, icon(on ? "pause" : "play"), item.start > 0 && clock(item.start));
  };
  const onfailure = ({ message }) => {
    audio = null; // The next press begins afresh.
    show();
    toast(message);
  };
  const onclick = () => {
    if (!isServed(item)) return toast(whyWithheld(item));
    audio ??= Object.assign(player(collection, card, item, { oncut: toast, onfailure }), { onplay: show, onpause: show, ontimeupdate: show });
    if (audio.paused) play(audio);
    else audio.pause();
  };
  const button = element("button.play", { onclick, "aria-label": `Play ${item.name}`, "aria-disabled": !isServed(item) });
  show();
  return button;
}
