// The field in which a name is typed, and completed from those known.

import { get } from "./api.js";
import { count, fill, folded, h, icon } from "./dom.js";
import { face } from "./images.js";

const OFFERED = 6;
let known = [];
let fields = 0;

/** Everybody, largest first. The fields complete from the latest answer. */
export async function loadPeople() {
  known = await get("people");
  return known;
}

export const personCalled = (name) => known.find((person) => person.name === name);

/** Those whose names hold some text: the very name first, then where a word starts with it. */
export function matching(text) {
  const sought = folded(text);
  const ranks = [[], [], []];
  for (const person of known) {
    const name = (person.folded ??= folded(person.name));
    const at = name.indexOf(sought);
    if (at >= 0)
      ranks[name === sought ? 0 : ` ${name}`.includes(` ${sought}`) ? 1 : 2].push(person);
  }
  return ranks.flat();
}

/**
 * A combobox that calls `onpick(name)`. Enter takes the marked line, which is what was typed until
 * the user moves to a completion: "Ann" never becomes "Anna" unasked. With `onlyKnown` there are no
 * new names, and `except` lists names not to offer.
 */
export function nameField({
  label,
  key,
  onpick,
  onlyKnown = false,
  except = [],
  fresh = "New person",
}) {
  const id = `names-${++fields}`;
  const list = h("ul.options", { id, role: "listbox", "aria-label": "Names", hidden: true });
  const input = h("input", {
    type: "text",
    role: "combobox",
    placeholder: label,
    autocomplete: "off",
    autocapitalize: "words",
    spellcheck: "false",
    enterkeyhint: "done",
    "aria-label": label,
    "aria-autocomplete": "list",
    "aria-controls": id,
    "aria-expanded": "false",
    "data-key": key,
    oninput: offer,
    onclick: () => onlyKnown && offer(),
    onblur: () => show([]),
    onkeydown,
  });
  let options = [];
  let marked = 0;

  function offer() {
    const typed = input.value.normalize("NFC").trim();
    if (!typed && !onlyKnown) return show([]);
    const found = matching(typed).filter((person) => !except.includes(person.name));
    const exact = found.find((person) => person.name === typed);
    const alike =
      exact ?? found.find((person) => person.name.toLowerCase() === typed.toLowerCase());
    const others = found.filter((person) => person !== alike).slice(0, OFFERED);
    show([alike, !onlyKnown && !exact && { name: typed, isNew: true }, ...others].filter(Boolean));
  }

  function show(people) {
    options = people;
    const line = (person, n) =>
      h(
        "li",
        { id: `${id}-${n}`, role: "option", onclick: () => pick(person) },
        person.face ? face(person.face) : h("span.frame", {}, icon("plus")),
        h("bdi", {}, person.name),
        h("small", {}, person.isNew ? fresh : count(person.confirmed + person.guessed, "face")),
      );
    fill(list, people.map(line)).hidden = !people.length;
    input.ariaExpanded = String(people.length > 0);
    if (people.length) {
      const { left, bottom } = input.getBoundingClientRect();
      list.classList.toggle("above", bottom + list.offsetHeight + 80 > innerHeight);
      list.classList.toggle("leftward", left + list.offsetWidth + 16 > innerWidth);
    }
    mark(0);
  }

  function mark(n) {
    marked = options.length ? (n + options.length) % options.length : 0;
    [...list.children].forEach((line, each) => (line.ariaSelected = String(each === marked)));
    if (options.length) input.setAttribute("aria-activedescendant", `${id}-${marked}`);
    else input.removeAttribute("aria-activedescendant");
  }

  function pick(person) {
    input.value = "";
    show([]);
    onpick(person.name);
  }

  function onkeydown(event) {
    if (event.isComposing) return;
    if (event.key === "ArrowDown") options.length ? mark(marked + 1) : offer();
    else if (event.key === "ArrowUp") mark(marked - 1);
    else if (event.key === "Enter" && options.length) pick(options[marked]);
    else if (event.key === "Enter") offer();
    else if (event.key === "Escape" && options.length) show([]);
    else return;
    event.preventDefault();
  }

  list.addEventListener("mousedown", (event) => event.preventDefault()); // keeps the focus
  return h("div.combobox", {}, input, list);
}
