// Elements are built from nodes and text alone. The content security policy forbids parsing strings as HTML.

export const byId = (id) => document.getElementById(id);

/** An element, as in `element("button.primary", {onclick}, "Go")`. Children that are false or null are skipped. */
export function element(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (tag === "button") node.type = "button";
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (name.includes("-")) node.setAttribute(name, value);
    else node[name] = value;
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

/** Like `fill`, but the focus returns to the new element that has the same `data-key`. */
export function refill(node, ...children) {
  const key = node.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(node, ...children);
  if (key) [...node.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key)?.focus();
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.classList.add("icon");
  svg.setAttribute("aria-hidden", "true");
  use.setAttribute("href", `#icon-${name}`);
  svg.append(use);
  return svg;
}

export function iconButton(name, label, onclick, classes = "") {
  return element(`button.round${classes}`, { "aria-label": label, title: label, onclick }, icon(name));
}

/** Not after a drag that only ends there, nor on the second half of the double click that opened the dialog. */
export function closeOnBackdrop(dialog) {
  let pressed;
  dialog.addEventListener("mousedown", ({ target, detail }) => (pressed = target === dialog && detail < 2));
  dialog.addEventListener("click", ({ target }) => pressed && target === dialog && dialog.close());
}

export function toast(message) {
  const toasts = byId("toasts");
  [...toasts.children].find((each) => each.textContent === message)?.remove();
  const dismiss = () => line.remove();
  const line = element("p", {}, element("span", {}, message), iconButton("close", "Dismiss", dismiss, ".quiet"));
  toasts.append(line);
  for (const shown of [false, true]) toasts.togglePopover?.(shown); // which puts it above any open dialog
  setTimeout(dismiss, 10_000);
}
