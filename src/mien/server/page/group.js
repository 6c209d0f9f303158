// One unnamed group, and the ignored faces.

import { Failure, get } from "./api.js";
import { change } from "./changes.js";
import { blank, button, count, h, heading, section } from "./dom.js";
import { loadPeople, nameField } from "./names.js";
import { address, go, refresh } from "./router.js";
import { faceGrid, IGNORE } from "./tiles.js";

const LEAVE_OUT = {
  label: "Leave out",
  key: "N",
  run: (faces, many) => change("leave-out", { faces }, `Left out ${many}`),
};
const SPLIT = {
  label: "Split off",
  key: "S",
  run: (faces, many) => change("split", { faces }, `Made a new group of ${many}`),
};
const RESTORE = {
  label: "Stop ignoring",
  key: "U",
  run: (faces, many) => change("unlabel", { faces }, `Brought back ${many}`),
};

export async function group({ id, query, lengths }) {
  const [all, grid] = await Promise.all([
    get("faces", { group: id }),
    faceGrid({
      name: "faces",
      label: "Faces of the group",
      lengths,
      endless: true,
      filter: { group: id },
      actions: () => [LEAVE_OUT, SPLIT, IGNORE],
    }),
    loadPeople(),
  ]);
  if (!all.length) throw new Failure(404, `group ${id} has no unnamed face left`);
  const [many, maybe, here] = [count(all.length, "face"), query.get("maybe"), location.hash];
  const settle = (path, body, message) =>
    change(path, { ...body, groups: [id] }, message, {
      then: () => go(address("people"), { replace: true }),
      undone: () => (location.hash === here ? refresh() : go(here)),
    });
  const name = (person) => settle("label", { name: person }, `Labelled ${many} as ${person}`);
  return {
    title: `Group ${id}`,
    tab: "people",
    keys: grid.keys,
    content: [
      heading(
        `Group ${id}`,
        "Unnamed",
        nameField({ label: "Name them all", key: "name-all", onpick: name }),
        maybe && button(`It is ${maybe}`, () => name(maybe), { kind: "primary" }),
        h("a.button", { href: address("photos", { group: id }) }, "Photos"),
        button("Ignore all", () => settle("ignore", {}, `Ignored ${many}`)),
      ),
      section(
        many,
        "Least typical first. Select strays to leave them out, or to split them off.",
        grid.selectAll,
        grid.content,
      ),
    ],
  };
}

export async function ignored({ lengths }) {
  const [grid] = await Promise.all([
    faceGrid({
      name: "faces",
      label: "Ignored faces",
      lengths,
      endless: true,
      filter: { ignored: true },
      actions: () => [RESTORE],
    }),
    loadPeople(),
  ]);
  const note = "They get no name and join no group. Select some to bring them back.";
  return {
    title: "Ignored faces",
    tab: "library",
    keys: grid.keys,
    content: grid.content
      ? [heading("Ignored faces", note, grid.selectAll), grid.content]
      : blank("hide", "Nothing is ignored", "Faces that you ignore are kept here."),
  };
}
