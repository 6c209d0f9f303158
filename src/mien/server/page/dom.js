// Building elements. Strings become text nodes, so no name or path is ever read as markup.

const ICONS = {
  people:
    "M9 11a3.5 3.5 0 1 0 0-7 3.5 3.5 0 0 0 0 7M2.5 20a6.5 6 0 0 1 13 0M16 4.5a3.5 3.5 0 0 1 0 6M18.5 15a6 6 0 0 1 3 5",
  review:
    "M12 21a9 9 0 1 0 0-18 9 9 0 0 0 0 18M9.5 9.5a2.5 2.5 0 1 1 3.5 2.3q-1 .5-1 1.7M12 16.7v.1",
  photos:
    "M5 4h14a2 2 0 0 1 2 2v12a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2M3 17l6-6 8 9M14 16l3-3 4 4M16 8.5v.1",
  folder: "M3 7a2 2 0 0 1 2-2h4l2 2.5h8a2 2 0 0 1 2 2V17a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2z",
  check: "M5 12.5l4.5 4.5L19 7.5",
  cross: "M6 6l12 12M18 6L6 18",
  plus: "M12 5v14M5 12h14",
  left: "M14.5 5l-7 7 7 7",
  right: "M9.5 5l7 7-7 7",
  up: "M12 19V5M6 11l6-6 6 6",
  open: "M14 5h5v5M19 5l-6 6M10 19H5v-5M5 19l6-6",
  hide: "M12 21a9 9 0 1 0 0-18 9 9 0 0 0 0 18M5.7 5.7l12.6 12.6",
  play: "M8 5.5v13l11-6.5z",
  key: "M8 19a4 4 0 1 0 0-8 4 4 0 0 0 0 8M11 12l8-8M16 7l3 3",
};

/** An element. `onclick` and the like are listeners; false and null values are left out. */
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, ...children);
}

/** Replace an element's children. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

/** A button. `key` is shown as its shortcut. */
export function button(label, onclick, { kind, symbol, key } = {}) {
  return h(
    kind ? `button.${kind}` : "button",
    { type: "button", onclick, "aria-keyshortcuts": key },
    symbol && icon(symbol),
    h("span", {}, label),
    key && h("kbd", { "aria-hidden": "true" }, key),
  );
}

export function iconButton(label, symbol, onclick) {
  const attributes = { type: "button", onclick, title: label, "aria-label": label };
  return h("button.quiet.square", attributes, icon(symbol));
}

/** A view's title, with a line under it and controls beside it. */
export function heading(title, note, ...controls) {
  return h(
    "header.heading",
    {},
    h("div.titles", {}, h("h1", { tabindex: -1 }, title), note && h("p.note", {}, note)),
    controls.some(Boolean) && h("div.row", {}, controls),
  );
}

/** A titled part of a view. */
export function section(title, note, control, ...content) {
  const titles = h("div.titles", {}, h("h2", {}, title), note && h("p.note", {}, note));
  return h("section.part", {}, h("header.heading", {}, titles, control), content);
}

/** What a view says when it has nothing to show. */
export function blank(symbol, title, text, ...controls) {
  return h(
    "div.blank",
    {},
    h("div.emblem", {}, icon(symbol)),
    h("h1", { tabindex: -1 }, title),
    h("p", {}, text),
    h("div.row", {}, controls),
  );
}

export function count(number, one, many = `${one}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
}

export function percent(probability) {
  return `${Math.min(99, Math.round(100 * probability))}%`;
}

export function fileName(path) {
  return path.split(/[\\/]/).findLast(Boolean) ?? path;
}

/** Text as it is compared in a search: without case or accents. */
export function folded(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();
}
