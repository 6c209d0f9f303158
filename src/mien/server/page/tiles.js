// A grid of faces, of which many can be selected, and the bar that acts on the selection.

import { get } from "./api.js";
import { change } from "./changes.js";
import { button, count, fill, h, icon, iconButton, percent } from "./dom.js";
import { face } from "./images.js";
import { paged } from "./lists.js";
import { nameField } from "./names.js";
import { address, go } from "./router.js";

let clearOther = () => {};

/** Actions for `faceGrid`. Each `run` gets the ids and their number in words. */
export const IGNORE = {
  label: "Ignore",
  key: "I",
  run: (faces, many) => change("ignore", { faces }, `Ignored ${many}`),
};

function tileElement(tile, n) {
  const doubt = tile.doubted ? "Doubtful" : tile.guessed && percent(tile.probability);
  return h(
    "li.tile",
    {
      role: "option",
      tabindex: -1,
      "aria-selected": "false",
      "aria-label": [`Face ${n + 1}`, doubt].filter(Boolean).join(", "),
      "data-key": `face-${tile.id}`,
    },
    face(tile.id),
    h("span.tick", {}, icon("check")),
    tile.photo && h("span.peek", { title: "Open the photo" }, icon("open")),
    doubt && h("span.badge", {}, doubt),
  );
}

/**
 * The faces that the API gives for `filter`. `actions(tiles)` lists what can be done with a
 * selection, as { label, key, kind, run }.
 */
export async function faceGrid({ name, label, lengths, filter, actions, endless = false }) {
  const grid = h("ul.tiles", {
    role: "listbox",
    "aria-multiselectable": "true",
    "aria-label": label,
  });
  const bar = h("div.bar", { role: "group", "aria-label": "Selected faces", hidden: true });
  const tiles = new Map(); // element -> tile
  const selected = new Set();
  let anchor = null;
  let offered = [];

  const { items, more } = await paged({
    name,
    lengths,
    endless,
    container: grid,
    size: endless ? 120 : 48,
    fetchPage: (page) => get("faces", { ...filter, ...page }),
    render(tile) {
      const element = tileElement({ ...tile, guessed: filter.guessed }, tiles.size);
      if (!tiles.size) element.tabIndex = 0;
      tiles.set(element, tile);
      return element;
    },
  });

  const chosen = () => [...selected].map((element) => tiles.get(element));
  const clear = () => select([...selected], false);
  const selectAll = () => select([...grid.children], true);

  function open(element) {
    const { photo, id } = tiles.get(element);
    if (photo) go(address(`photo/${photo}`, { face: id }));
  }

  function select(elements, on) {
    if (on && clearOther !== clear) {
      clearOther();
      clearOther = clear;
    }
    for (const element of elements) {
      element.ariaSelected = String(on);
      if (on) selected.add(element);
      else selected.delete(element);
    }
    if (!selected.size && bar.contains(document.activeElement)) {
      grid.querySelector('[tabindex="0"]').focus({ preventScroll: true });
    }
    showBar();
  }

  function selectUpTo(element) {
    const all = [...grid.children];
    const ends = [all.indexOf(anchor ?? element), all.indexOf(element)];
    select(all.slice(Math.min(...ends), Math.max(...ends) + 1), true);
  }

  function toggle(element) {
    anchor = element;
    select([element], !selected.has(element));
  }

  function perform(run) {
    const faces = chosen().map((tile) => tile.id);
    clear();
    run(faces, count(faces.length, "face"));
  }

  function showBar() {
    bar.hidden = !selected.size;
    offered = selected.size ? actions(chosen()).filter(Boolean) : [];
    if (bar.hidden) return fill(bar);
    const onpick = (person) =>
      perform((faces, many) =>
        change("label", { name: person, faces }, `Labelled ${many} as ${person}`),
      );
    const [first] = selected;
    const canOpen = selected.size === 1 && tiles.get(first).photo;
    fill(
      bar,
      iconButton("Select none", "cross", clear),
      h("strong", { role: "status" }, `${selected.size} selected`),
      nameField({ label: "Who is this?", onpick }),
      offered.map(({ label, run, ...look }) => button(label, () => perform(run), look)),
      canOpen && iconButton("Open the photo", "open", () => open(first)),
    );
  }

  function neighbour(element, key) {
    const all = [...grid.children];
    const columns = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns };
    const step = { ...steps, Home: -Infinity, End: Infinity }[key];
    return step && all[Math.max(0, Math.min(all.indexOf(element) + step, all.length - 1))];
  }

  grid.addEventListener("click", (event) => {
    const element = event.target.closest(".tile");
    if (!element) return;
    if (event.target.closest(".peek")) open(element);
    else if (event.shiftKey) selectUpTo(element);
    else toggle(element);
  });
  grid.addEventListener("dblclick", ({ target }) => {
    if (target.closest(".tile")) open(target.closest(".tile"));
  });
  grid.addEventListener("focusin", ({ target }) => {
    grid.querySelector('[tabindex="0"]').tabIndex = -1;
    target.tabIndex = 0;
  });
  grid.addEventListener("keydown", (event) => {
    const { target, key } = event;
    const next = !event.altKey && neighbour(target, key);
    if (next) {
      next.focus();
      if (event.shiftKey) select([target, next], true);
    } else if (key === " ") toggle(target);
    else if (key === "Enter") open(target);
    else if (key === "a") selectAll();
    else return;
    event.preventDefault();
  });

  /** Act on the selection, or else on the face that has the focus. True if the key was taken. */
  function keys(key) {
    const focused = document.activeElement;
    if (key === "ESCAPE" && selected.size) return (clear(), true);
    if (!selected.size && tiles.has(focused)) {
      const meant = key === "T" || actions([tiles.get(focused)]).some((each) => each?.key === key);
      if (meant) toggle(focused);
    }
    if (key === "T" && selected.size) return (bar.querySelector("input").focus(), true);
    const action = offered.find((each) => each.key === key);
    if (action) perform(action.run);
    return Boolean(action);
  }

  const all = items.length > 1 && button("Select all shown", selectAll, { kind: "quiet" });
  return { items, keys, selectAll: all, content: items.length > 0 && [grid, bar, more] };
}
