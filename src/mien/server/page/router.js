// Shows the view that the address names. A view is an async function of { id, query, lengths }
// that returns { title, tab, content, keys }. It is built aside and swapped in whole, so a
// change needs only `refresh`, which keeps the scroll position, the focus and what is being typed.

import { query } from "./api.js";
import { fill } from "./dom.js";
import { sweep } from "./images.js";

const main = document.getElementById("view");
const visits = new Map(); // a history entry's number -> how it was left
let routes, fallback;
let visit = null;
let turn = 0;
let entering = false;

export let current = {};

export const address = (path, values) => `#/${path}${query(values)}`;
export const personAddress = (name) => address("person", { name });

export function go(hash, { replace = false } = {}) {
  if (replace) location.replace(hash);
  else location.hash = hash;
}

export function start(views, onError) {
  [routes, fallback] = [views, onError];
  history.scrollRestoration = "manual";
  addEventListener("hashchange", enter);
  enter();
}

export function refresh() {
  return entering ? enter() : show(placeNow);
}

function enter() {
  if (visit && !entering) visit.place = placeNow();
  if (!history.state) history.replaceState(Math.random(), "");
  if (!visits.has(history.state)) visits.set(history.state, { lengths: {} });
  visit = visits.get(history.state);
  entering = true;
  return show(() => visit.place);
}

/** Where the user is. Elements that can be found again have a `data-key`. */
function placeNow() {
  const focused = document.activeElement;
  const item = focused.closest("[data-list] > *");
  return {
    scroll: scrollY,
    inside: main.contains(focused),
    key: focused.dataset.key,
    top: focused.getBoundingClientRect().top,
    list: item?.parentElement.dataset.list,
    index: item && [...item.parentElement.children].indexOf(item),
    typed: focused.matches("input") && [
      focused.value,
      focused.selectionStart,
      focused.selectionEnd,
    ],
  };
}

function restore({ scroll, inside, key, top, list, index, typed }) {
  scrollTo(0, scroll);
  if (!inside) return;
  const same = key && main.querySelector(`[data-key="${CSS.escape(key)}"]`);
  const items = (list && main.querySelector(`[data-list="${list}"]`)?.children) || [];
  const heir = items[Math.min(index, items.length - 1)];
  const target = same || heir?.querySelector("input") || heir?.querySelector("a") || heir;
  (target ?? main.querySelector("h1"))?.focus({ preventScroll: true });
  if (same && top > 0 && top < innerHeight) scrollBy(0, same.getBoundingClientRect().top - top);
  if (same && typed?.[0] && !entering) {
    same.value = typed[0];
    same.setSelectionRange(typed[1], typed[2]);
    same.dispatchEvent(new Event("input"));
  }
}

async function show(place) {
  const mine = ++turn;
  const [, name, id, search] = location.hash.match(/^#\/(\w*)\/?(\d*)\??(.*)/) ?? [];
  const context = { id: Number(id), query: new URLSearchParams(search), lengths: visit.lengths };
  main.setAttribute("aria-busy", "true");
  const build = Object.hasOwn(routes, name) ? routes[name] : routes.people;
  const view = await build(context).catch(fallback);
  if (mine !== turn) return;
  const before = place();
  current = view;
  fill(main, view.content).removeAttribute("aria-busy");
  document.title = `${view.title} · mien`;
  for (const link of document.querySelectorAll("#tabs a")) {
    link.ariaCurrent = link.dataset.tab === view.tab ? "page" : null;
  }
  if (before) restore(before);
  else {
    scrollTo(0, 0);
    (main.querySelector("[data-first]") ?? main.querySelector("h1"))?.focus({
      preventScroll: true,
    });
  }
  entering = false;
  sweep();
}
