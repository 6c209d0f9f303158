// One photo or video, with its boxes and names.

import { get } from "./api.js";
import { change } from "./changes.js";
import { button, count, fileName, fill, h, heading, iconButton, percent } from "./dom.js";
import { drawBox, place } from "./drawing.js";
import { face as thumbnail, loadPicture, picturePath } from "./images.js";
import { loadPeople, nameField } from "./names.js";
import { conditionsOf } from "./photos.js";
import { address, go, personAddress } from "./router.js";

function clock(seconds) {
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
}

function faceRow(face, onchoose) {
  const { id, name, confirmed, probability, group, page, time } = face;
  const faces = [id];
  const label = (person) =>
    change("label", { name: person, faces }, `Labelled 1 face as ${person}`);
  const reject = () => change("label", { name, faces, reject: true }, `Not ${name}: 1 face`);
  const ignore = () => change("ignore", { faces }, "Ignored 1 face");
  const facts = [
    name && (confirmed ? "Confirmed" : `Guessed, ${percent(probability)}`),
    page && `page ${page}`,
    time != null && `at ${clock(time)}`,
  ];
  return h(
    "li",
    { onfocusin: onchoose, onclick: onchoose },
    thumbnail(id),
    h(
      "div.about",
      {},
      name
        ? h("a.name", { href: personAddress(name), "data-key": `name-${id}` }, h("bdi", {}, name))
        : nameField({ label: "Who is this?", key: `name-${id}`, onpick: label }),
      h(
        "small",
        {},
        !name && group && [h("a", { href: address(`group/${group}`) }, `In group ${group}`), " "],
        facts.filter(Boolean).join(" · "),
      ),
    ),
    name && !confirmed && iconButton(`Confirm ${name}`, "check", () => label(name)),
    name
      ? iconButton(`Not ${name}`, "cross", reject)
      : iconButton("Ignore this face", "hide", ignore),
  );
}

/** The addresses of the photos before and after this one, if it was reached through a search. */
async function neighbours(id, query) {
  if (!query.has("at")) return [];
  const [at, conditions] = [Number(query.get("at")), conditionsOf(query)];
  const offset = Math.max(at - 1, 0);
  const near = await get("find", { ...conditions, offset, limit: 3 }).catch(() => []);
  const next = near[at - offset]?.id === id ? at + 1 : at; // an answer may have taken it out
  return [at - 1, next].map((n) => {
    const photo = near[n - offset];
    return photo && address(`photo/${photo.id}`, { ...conditions, at: n });
  });
}

export async function photo({ id, query, lengths: memory }) {
  const [{ path, width, height, faces, is_video }, [before, after]] = await Promise.all([
    get(`photos/${id}`),
    neighbours(id, query),
    loadPeople(),
  ]);
  faces.sort((a, b) => (a.time ?? a.page ?? 0) - (b.time ?? b.page ?? 0) || a.box[0] - b.box[0]);
  const image = h("img", { alt: fileName(path), draggable: "false" });
  const boxes = h("div.boxes");
  const canvas = h("div.canvas", {}, image, boxes);
  const problem = h("p.problem", { role: "alert" });
  const hint = h("p.hint", { role: "status" });
  const rows = faces.map((face) => faceRow(face, () => choose(face)));
  let size = [width, height];
  let frame = null;
  let chosen = null;
  let stopDrawing = null;

  function showBoxes() {
    canvas.style.setProperty("--ratio", size[0] / size[1]);
    const here = faces.filter((face) => frameOf(face) === frame);
    const box = (face) => {
      const kind = face.confirmed ? "confirmed" : face.name ? "guessed" : "unknown";
      const onclick = () => rows[faces.indexOf(face)].querySelector("input, a").focus();
      const tag = face.name && h("bdi", {}, face.name + (face.confirmed ? "" : "?"));
      const element = h(`div.box.${kind}`, { onclick, "aria-hidden": "true" }, tag);
      element.classList.toggle("chosen", face === chosen && faces.length > 1);
      return place(element, face.box, size);
    };
    fill(boxes, here.map(box));
  }

  const frameOf = (face) => picturePath(id, { page: face?.page, time: face?.time });

  /** Mark a face, and turn to its page or its frame. */
  async function choose(face) {
    [chosen, memory.face] = [face, face?.id];
    rows.forEach((row, n) => row.classList.toggle("chosen", faces[n] === face));
    const wanted = frameOf(face ?? faces[0]);
    if (wanted === frame) return showBoxes();
    frame = wanted;
    showBoxes();
    try {
      const url = await loadPicture(wanted);
      if (wanted === frame) image.src = url;
    } catch (error) {
      fill(problem, error.message);
    }
  }

  function toggleDrawing() {
    if (stopDrawing) return stopDrawing();
    fill(hint, "Drag over the face. Or: arrows, + and −, Enter.");
    stopDrawing = drawBox(canvas, size, (box) => {
      stopDrawing = null;
      fill(hint);
      add.focus();
      if (!box) return;
      const then = ({ faces: [face] }) =>
        go(address(`photo/${id}`, { face, naming: 1 }), { replace: true });
      change(`photos/${id}/faces`, { box, page: (chosen ?? faces[0])?.page }, "Added a face", {
        then,
      });
    });
  }

  const marked = memory.face ?? Number(query.get("face"));
  choose(faces.find((face) => face.id === marked));
  if (query.has("naming"))
    rows[faces.indexOf(chosen)]?.querySelector("input")?.setAttribute("data-first", "");
  const canDraw = !is_video;
  const add = button("Add a face", toggleDrawing, { symbol: "plus", key: "D" });
  const step = (target) => target && (go(target, { replace: true }), true);
  const stepper = (label, symbol, target) =>
    Object.assign(
      iconButton(label, symbol, () => step(target)),
      { disabled: !target },
    );
  const keys = {
    ARROWLEFT: () => step(before),
    ARROWRIGHT: () => step(after),
    D: () => canDraw && (toggleDrawing(), true),
  };
  return {
    title: fileName(path),
    tab: "photos",
    keys: (key) => keys[key]?.(),
    content: [
      heading(
        fileName(path),
        path,
        (before || after) && [
          stepper("Previous photo", "left", before),
          stepper("Next photo", "right", after),
        ],
        canDraw && add,
      ),
      h(
        "div.viewer",
        {},
        h("div.stage", {}, canvas, problem, hint),
        h(
          "aside",
          { "aria-label": "Faces" },
          h("h2", {}, faces.length ? count(faces.length, "face") : "No face found"),
          h("ul.found", { "data-list": "faces" }, rows),
        ),
      ),
    ],
  };
}
