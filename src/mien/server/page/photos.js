// Search by people, with and without.

import { get } from "./api.js";
import { blank, count, fileName, h, heading, icon } from "./dom.js";
import { picture } from "./images.js";
import { paged } from "./lists.js";
import { loadPeople, nameField } from "./names.js";
import { address, go } from "./router.js";

/** The conditions in an address, as the API takes them. */
export function conditionsOf(query) {
  return {
    person: query.getAll("person"),
    without: query.getAll("without"),
    group: query.getAll("group"),
  };
}

function photoTile({ id, path, faces, is_video }, at, conditions) {
  const names = [...new Set(faces.map((face) => face.name).filter(Boolean))].join(", ");
  const { page, time } = faces[0] ?? {};
  return h(
    "li",
    {},
    h(
      "a.photo",
      {
        href: address(`photo/${id}`, { ...conditions, at }),
        title: path,
        "aria-label": [fileName(path), names].filter(Boolean).join(": "),
        "data-key": `photo-${id}`,
      },
      picture(id, { side: 400, page, time }),
      is_video && h("span.badge", {}, icon("play"), "Video"),
      names && h("span.names", {}, names),
    ),
  );
}

export async function photos({ query, lengths }) {
  const conditions = conditionsOf(query);
  const grid = h("ul.photos");
  let shown = 0;
  const [{ items, more }, totals] = await Promise.all([
    paged({
      name: "photos",
      lengths,
      container: grid,
      size: 60,
      endless: true,
      fetchPage: (page) => get("find", { ...conditions, ...page }),
      render: (photo) => photoTile(photo, shown++, conditions),
    }),
    get("library"),
    loadPeople(),
  ]);
  const view = { title: "Photos", tab: "photos", live: true };
  if (!totals.photos) {
    const add = h("a.button.primary", { href: address("library") }, "Go to the library");
    return { ...view, content: blank("photos", "No photos yet", "Add a folder to scan.", add) };
  }
  const changed = (kind, values) => address("photos", { ...conditions, [kind]: values });
  const field = (kind, label) =>
    nameField({
      label,
      key: kind,
      onlyKnown: true,
      except: [...conditions.person, ...conditions.without],
      onpick: (name) => go(changed(kind, [...conditions[kind], name])),
    });
  const chips = Object.entries({ person: "With", without: "Without", group: "Group" }).flatMap(
    ([kind, word]) =>
      conditions[kind].map((value) =>
        h(
          `a.chip.${kind === "without" ? "out" : "in"}`,
          {
            href: changed(
              kind,
              conditions[kind].filter((each) => each !== value),
            ),
            "aria-label": `Remove the condition: ${word} ${value}`,
          },
          `${word} `,
          h("bdi", {}, value),
          icon("cross"),
        ),
      ),
  );
  const found = `${more.hidden ? "" : "More than "}${count(items.length, "photo")}`;
  return {
    ...view,
    content: [
      heading(
        "Photos",
        chips.length ? found : count(totals.photos, "photo"),
        field("person", "With…"),
        field("without", "Without…"),
      ),
      chips.length > 0 && h("div.row.chips", {}, chips),
      items.length ? [grid, more] : h("p.none", {}, "No photo fits all of these conditions."),
    ],
  };
}
