// The query: words, dropped files and chosen documents, with a weight for each modality among them.

import { address, call, upload } from "./api.js";
import { byId, element, icon, iconButton, refill, toast } from "./dom.js";
import { PARTS, change, clearQuery, current, isSearch, remove, toggle } from "./state.js";
import { inOrder, kindOf, many, modalitiesOf, titleOf } from "./wording.js";

const OPPOSITE = { like: "unlike", unlike: "like", file: "unfile", unfile: "file" };
const MOST_PARTS = 16; // of each role
const words = byId("words");
const sending = new Set();
let overview = null; // a promise
let parts = [];

/** The modalities that are searched for, which are those that can be weighed. */
function modalitiesIn(state) {
  const wanted = parts.filter(({ wanted, role, id }) => wanted && state.getAll(role).includes(id));
  return inOrder([...wanted.flatMap((part) => part.modalities), ...(state.get("q") ? ["text"] : [])]);
}

/** Changes the query. A weight goes when its slider does. */
function ask(edit = () => {}) {
  change((state) => {
    edit(state);
    const modalities = modalitiesIn(state);
    remove(state, (name) => name.startsWith("w.") && !(modalities.length > 1 && modalities.includes(name.slice(2))));
  });
}

export function setWords(state) {
  if (words.value.trim() !== (state.get("q") ?? "")) words.value = state.get("q") ?? "";
}

/** Adds a part to the query under one of PARTS, in place of its opposite. */
export function steer(role, id) {
  if (role === "unlike" && !words.value.trim() && !parts.some((part) => part.wanted && part.id !== id)) {
    toast("First search for something. Then you can steer away from a result.");
    return;
  }
  if (current().getAll(role).filter((each) => each !== id).length >= MOST_PARTS) {
    toast(`A search can have up to ${MOST_PARTS} of these. Remove one first.`);
    return;
  }
  ask((state) => {
    toggle(state, OPPOSITE[role], id, false);
    toggle(state, role, id, true);
  });
}

/** Shows the state's query, and returns its fields for the API, or null if all that it searched for is gone. */
export async function showQuery(state, comingOverview, signal) {
  overview = comingOverview;
  const named = [...state].filter(([role]) => PARTS.includes(role));
  const found = await Promise.all(named.map(([role, id]) => partOf(state.get("c"), role, id, signal)));
  signal.throwIfAborted();
  parts = found;
  const modalities = modalitiesIn(state);
  const weights = modalities.length > 1 ? modalities.map((each) => [each, weightOf(state, each)]) : [];
  refill(byId("weights"), weights.length > 0 && element("h2", {}, "Weights"), weights.map(slider));
  showParts();
  if (!isSearch(state)) return {};
  if (!modalities.length) return null;
  const ids = (role) => parts.filter((part) => part.role === role && !part.gone).map(({ id }) => id);
  return {
    text: state.getAll("q"),
    like: ids("like"),
    unlike: ids("unlike"),
    upload: ids("file"),
    unlike_upload: ids("unfile"),
    weights: Object.fromEntries(weights),
  };
}

const weightOf = (state, modality) => Number(state.get(`w.${modality}`) ?? 1) || 0;
const isTouchScreen = () => matchMedia("(pointer: coarse)").matches;
const isFile = (role) => role.endsWith("file");

async function partOf(collection, role, id, signal) {
  const url = isFile(role) ? address(collection, `/uploads/${encodeURIComponent(id)}`) : address(collection, "/document", { id });
  const part = { role, id, wanted: !role.startsWith("un") };
  try {
    const it = await call(url, { signal });
    const described = isFile(role) ? { title: it.name, modalities: [it.modality] } : { title: titleOf(it), modalities: modalitiesOf(it) };
    return { ...part, ...described, thumbnail: it.thumbnail };
  } catch (error) {
    if (error.status !== 404) throw error;
    return { ...part, title: isFile(role) ? "Expired upload" : id, modalities: [], gone: true };
  }
}

function showParts() {
  refill(byId("parts"), parts.map(chip), [...sending].map(sendingChip));
  byId("recipe").hidden = !parts.length && !sending.size;
  byId("clear").hidden = !parts.length && !words.value;
}

function chip({ role, id, wanted, title, modalities, thumbnail, gone }) {
  const flip = {
    onclick: () => steer(OPPOSITE[role], id),
    title: `Switch to ${wanted ? "less" : "more"} like this`,
    "data-key": id,
  };
  const take = () => {
    ask((state) => toggle(state, role, id, false));
    if (!isTouchScreen()) words.focus();
  };
  return element(
    `li.part.${gone ? "gone" : wanted ? "wanted" : "unwanted"}`,
    {},
    element("span.face", {}, thumbnail ? element("img", { src: thumbnail, alt: "" }) : icon(kindOf(modalities[0]))),
    element(
      "button.label",
      flip,
      element("small", {}, gone ? "Gone, so left out" : wanted ? "More like" : "Less like"),
      element("bdi", {}, title),
    ),
    iconButton("close", `Remove ${title}`, take, ".quiet"),
  );
}

function sendingChip({ file, stop }) {
  return element(
    "li.part.sending",
    {},
    element("span.face", {}, element("span.spinner")),
    element("span.label", {}, element("small", {}, "Reading…"), element("bdi", {}, file.name)),
    iconButton("close", `Cancel ${file.name}`, () => stop.abort(), ".quiet"),
  );
}

function slider([modality, weight]) {
  const shown = element("span.times", { "aria-hidden": true }, `×${weight}`);
  const input = element("input", {
    type: "range",
    min: 0,
    max: 3,
    step: 0.25,
    value: weight,
    "data-key": modality,
    oninput: () => (shown.textContent = `×${input.value}`),
    onchange: () => change((state) => state.set(`w.${modality}`, input.value === "1" ? "" : input.value), { replace: true }),
  });
  return element("label.weight", { "data-kind": kindOf(modality) }, element("span", {}, many(modality)), shown, input);
}

async function send(file) {
  const collection = current().get("c");
  if (!collection) return;
  const entry = { file, stop: new AbortController() };
  sending.add(entry);
  showParts();
  try {
    const limit = (await overview.catch(() => ({}))).upload_bytes;
    if (file.size > limit - 1024) throw new Error(`${file.name} is larger than the limit of ${limit / 2 ** 20} MB.`);
    const { id } = await upload(collection, file, entry.stop.signal);
    if (current().get("c") === collection) steer("file", id);
  } catch (error) {
    if (error.name !== "AbortError") toast(error.message);
  } finally {
    sending.delete(entry);
    showParts();
  }
}

/** A dropped or pasted folder looks like a file, but cannot be read. */
function filesIn({ items }) {
  const given = [...items].filter(({ kind }) => kind === "file");
  const folders = given.filter((item) => item.webkitGetAsEntry()?.isDirectory);
  for (const folder of folders) toast(`${folder.getAsFile().name} is a folder. Add the files in it instead.`);
  return given.filter((item) => !folders.includes(item)).map((item) => item.getAsFile());
}

function sendAll(files) {
  const room = Math.max(0, MOST_PARTS - current().getAll("file").length - sending.size);
  if (files.length > room) toast(`A search can have up to ${MOST_PARTS} files.`);
  [...files].slice(0, room).forEach(send);
}

byId("query").onsubmit = (event) => {
  event.preventDefault();
  ask();
  if (isTouchScreen()) words.blur(); // which puts a phone's keyboard away
};
words.oninput = showParts;
byId("clear").onclick = () => {
  change(clearQuery);
  words.focus();
};
byId("attach").onclick = () => byId("files").click();
byId("files").onchange = ({ target }) => {
  sendAll(target.files);
  target.value = "";
};
addEventListener("paste", ({ clipboardData }) => sendAll(filesIn(clipboardData)));

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input:not([type=checkbox], [type=range])")) return;
  event.preventDefault();
  words.select();
  words.focus();
});

const narrow = matchMedia("(max-width: 1100px)");
narrow.onchange = () => {
  words.placeholder = narrow.matches ? "Search with words or files" : "Type words, or drop pictures, videos, 3-D models and sounds";
};
narrow.onchange();

const hasFiles = (event) => event.dataTransfer.types.includes("Files");
addEventListener("dragover", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  byId("drop").hidden = false;
});
byId("drop").ondragleave = () => (byId("drop").hidden = true);
addEventListener("drop", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  byId("drop").hidden = true;
  sendAll(filesIn(event.dataTransfer));
});
