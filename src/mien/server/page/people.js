// The first view: the people, and under them the groups that wait for a name.

import { get } from "./api.js";
import { change } from "./changes.js";
import {
  blank,
  button,
  count,
  fill,
  h,
  heading,
  icon,
  iconButton,
  percent,
  section,
} from "./dom.js";
import { face } from "./images.js";
import { welcome } from "./library.js";
import { paged } from "./lists.js";
import { loadPeople, matching, nameField } from "./names.js";
import { address, personAddress } from "./router.js";
import { isScanning } from "./scan.js";

const FIRST = 24;
const WORTH_SUGGESTING = 0.3; // every group has a likeliest name, however unlikely

function personTile({ name, confirmed, guessed, face: id }) {
  return h(
    "li",
    {},
    h(
      "a.person",
      { href: personAddress(name), "data-key": `person-${name}` },
      id ? face(id) : h("span.frame.face", {}, icon("people")),
      h("bdi.name", { title: name }, name),
      h("small", {}, count(confirmed + guessed, "face")),
    ),
  );
}

function named(people, lengths) {
  const list = h("ul.people", { "data-list": "people" });
  const more = button("Show more", () => show((lengths.people = 4 * list.children.length)), {
    kind: "more",
  });
  const search = h("input", {
    type: "search",
    placeholder: "Find a person",
    "aria-label": "Find a person",
    "data-key": "find-person",
    oninput: () => show(),
    onkeydown: ({ key }) => key === "Enter" && list.querySelector("a")?.click(),
  });

  function show(most = lengths.people ?? FIRST) {
    const found = search.value.trim() ? matching(search.value) : people;
    const nobody = !found.length && h("li.note", {}, "Nobody has such a name.");
    fill(list, found.slice(0, most).map(personTile), nobody);
    more.hidden = found.length <= most;
  }

  show();
  return { search: people.length > 12 && search, content: [list, more] };
}

/** The second click of two would land on the card that has moved up. */
const once = (action) => (event) => event.detail < 2 && action();

function groupCard({ group, size, faces, candidate, probability }) {
  const many = count(size, "face");
  const maybe = probability >= WORTH_SUGGESTING ? candidate : null;

  /** The next card gets the focus at once, so that one name can be typed after another. */
  function settle(path, body, message) {
    const typing = document.activeElement.matches("input");
    const next = card.nextElementSibling ?? card.previousElementSibling;
    next?.querySelector(typing ? "input" : "a").focus();
    card.remove();
    change(path, { ...body, groups: [group] }, message);
  }

  const name = (person) => settle("label", { name: person }, `Labelled ${many} as ${person}`);
  const shown = faces.slice(0, 4);
  const card = h(
    "li.card",
    { "aria-label": `Group ${group}` },
    h(
      `a.mosaic.of-${shown.length}`,
      {
        href: address(`group/${group}`, { maybe }),
        "aria-label": `Open group ${group}, ${many}`,
        "data-key": `group-${group}`,
      },
      shown.map(face),
      h("span.badge", {}, many),
    ),
    iconButton(
      `Ignore group ${group}`,
      "hide",
      once(() => settle("ignore", {}, `Ignored ${many}`)),
    ),
    nameField({ label: "Who is this?", key: `name-${group}`, onpick: name }),
    maybe &&
      h(
        "button.suggestion",
        { type: "button", title: `Name them ${maybe}`, onclick: once(() => name(maybe)) },
        icon("check"),
        h("bdi", {}, `${maybe}?`),
        h("small", {}, percent(probability)),
      ),
  );
  return card;
}

export async function people({ lengths }) {
  const cards = h("ul.cards");
  const [totals, everybody, groups] = await Promise.all([
    get("library"),
    loadPeople(),
    paged({
      name: "groups",
      lengths,
      container: cards,
      size: 30,
      endless: true,
      fetchPage: (page) => get("groups", page),
      render: groupCard,
    }),
  ]);
  const view = { title: "People", tab: "people", live: true };
  if (!everybody.length && !groups.items.length) {
    const content = isScanning()
      ? blank("people", "Looking for faces", "People appear here as their faces are grouped.")
      : totals.photos
        ? blank(
            "people",
            "No groups yet",
            "No face appears in several photos. Open a photo to name a face in it.",
            h("a.button.primary", { href: address("photos") }, "See the photos"),
          )
        : welcome();
    return { ...view, content };
  }
  const { search, content } = named(everybody, lengths);
  const summary = totals.photos
    ? `${count(totals.faces, "face")} in ${count(totals.photos, "photo")}`
    : "Add a folder under Library to find them in your photos.";
  return {
    ...view,
    content: [
      heading("People", summary, search),
      everybody.length > 0 && content,
      groups.items.length > 0 &&
        section(
          count(totals.groups, "unnamed group"),
          "Type a name, or open a group to leave out strays first.",
          null,
          cards,
          groups.more,
        ),
    ],
  };
}
