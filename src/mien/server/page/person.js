// One person: their guessed and confirmed faces, and rename, merge and forget.

import { erase, Failure } from "./api.js";
import { change, erasure } from "./changes.js";
import { choices, confirmErasure, dialog } from "./dialogs.js";
import { button, count, h, heading, section } from "./dom.js";
import { dropPictures, face } from "./images.js";
import { loadPeople, nameField, personCalled } from "./names.js";
import { address, go, personAddress, refresh } from "./router.js";
import { faceGrid, IGNORE } from "./tiles.js";

async function rename(name, merging) {
  const to = await dialog(merging ? `Merge ${name} into…` : `Rename ${name}`, (close) => [
    h(
      "p",
      {},
      merging ? "The other name gets all the faces." : "A name that is taken merges the two.",
    ),
    nameField({
      label: merging ? "Other name" : "New name",
      fresh: "New name",
      onlyKnown: merging,
      except: [name],
      onpick: close,
    }),
    choices(close),
  ]);
  if (!to || to === name) return;
  const [path, message] = personCalled(to)
    ? ["people/merge", `Merged ${name} into ${to}`]
    : ["people/rename", `Renamed ${name} to ${to}`];
  const [before, after] = [name, to].map(personAddress);
  change(path, { name, to }, message, {
    then: () => go(after, { replace: true }),
    undone: () => (location.hash === after ? go(before, { replace: true }) : refresh()),
  });
}

async function forget({ name, confirmed, guessed }) {
  const text =
    `This erases the name and ${count(confirmed + guessed, "face")} from the gallery, and no ` +
    "scan brings them back. Your photos stay as they are. It cannot be undone.";
  if (!(await confirmErasure(`Forget ${name}?`, text, "Forget"))) return;
  const task = () => erase("people", { name }).then(dropPictures);
  erasure(task, `Forgot ${name}`, () => go(address("people"), { replace: true }));
}

async function remove(faces, many) {
  const text = "An enrolled face is kept nowhere else in the gallery. This cannot be undone.";
  if (!(await confirmErasure(`Remove ${many}?`, text, "Remove"))) return;
  const task = () => Promise.all(faces.map((id) => erase(`faces/${id}`))).then(dropPictures);
  erasure(task, `Removed ${many}`);
}

export async function person({ query, lengths }) {
  const name = query.get("name") ?? "";
  const confirm = {
    label: "Confirm",
    key: "Y",
    kind: "primary",
    run: (faces, many) => change("label", { name, faces }, `Confirmed ${many} as ${name}`),
  };
  const reject = {
    label: `Not ${name}`,
    key: "N",
    run: (faces, many) => change("label", { name, faces, reject: true }, `Not ${name}: ${many}`),
  };
  const unconfirm = {
    label: "Unconfirm",
    key: "U",
    run: (faces, many) => change("unlabel", { faces }, `Unconfirmed ${many}`),
  };
  const [, guessed, confirmed] = await Promise.all([
    loadPeople(),
    faceGrid({
      name: "guessed",
      label: "Guessed faces",
      lengths,
      filter: { person: name, guessed: true },
      actions: () => [confirm, reject, IGNORE],
    }),
    faceGrid({
      name: "confirmed",
      label: "Confirmed faces",
      lengths,
      filter: { person: name },
      actions: (tiles) => [
        ...(tiles.some((tile) => tile.doubted) ? [confirm] : []),
        reject,
        unconfirm,
        ...(tiles.some((tile) => tile.photo) ? [] : [{ label: "Remove", run: remove }]),
      ],
    }),
  ]);
  const known = personCalled(name);
  if (!known) throw new Failure(404, `no face has the name ${name}`);
  const head = heading(
    h("bdi", {}, name),
    count(known.confirmed + known.guessed, "face"),
    h("a.button", { href: address("photos", { person: name }) }, "Photos"),
    button("Rename", () => rename(name, false)),
    button("Merge", () => rename(name, true)),
    button("Forget", () => forget(known), { kind: "wary" }),
  );
  if (known.face) head.prepend(h("div.portrait", {}, face(known.face)));
  const part = (grid, title, note) =>
    grid.content && section(title, note, grid.selectAll, grid.content);
  return {
    title: name,
    tab: "people",
    keys: (key) => guessed.keys(key) || confirmed.keys(key),
    content: [
      head,
      part(guessed, `${count(known.guessed, "guess", "guesses")}`, "Most doubtful first."),
      part(
        confirmed,
        `${known.confirmed.toLocaleString("en")} confirmed`,
        "Only these teach the gallery. Least typical first.",
      ),
    ],
  };
}
