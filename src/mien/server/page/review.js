// The queue of "Is this Ada?". The next question shows at once, while the answer is on its way.

import { get } from "./api.js";
import { change, settled, toastError } from "./changes.js";
import { blank, button, count, fill, h, percent } from "./dom.js";
import { face, loadFaces } from "./images.js";
import { loadPeople, nameField } from "./names.js";
import { address, go, personAddress, refresh } from "./router.js";

const AHEAD = 12;
const skipped = new Set();
let comeBack = null; // the question whose answer was undone

const keyOf = ({ name, group, faces }) => `${group ? `group ${group}` : faces[0]} ${name}`;
const subjectOf = ({ group, faces }) => (group ? { groups: [group] } : { faces });
const placeOf = ({ group, faces, photo, name }) =>
  group
    ? address(`group/${group}`, { maybe: name })
    : address(`photo/${photo}`, { face: faces[0] });

async function fetchQuestions() {
  const questions = await get("questions", { limit: AHEAD + skipped.size });
  return questions.filter((question) => !skipped.has(keyOf(question)));
}

function pair(question) {
  const { name, faces, size, group, reference } = question;
  const shown = faces.slice(0, 4);
  return h(
    "div.pair",
    {},
    h(
      "a",
      { href: placeOf(question) },
      h(`span.mosaic.of-${shown.length}`, {}, shown.map(face)),
      h("span.caption", {}, group ? `See all ${count(size, "face")}` : "See the photo"),
    ),
    reference &&
      h(
        "a",
        { href: personAddress(name) },
        h("span.mosaic.of-1", {}, face(reference)),
        h("bdi.caption", {}, name),
      ),
  );
}

function finished() {
  const again = () => {
    skipped.clear();
    refresh();
  };
  return blank(
    "check",
    "No questions now",
    "mien asks about faces that may be somebody you have named. Naming more people brings more.",
    h("a.button.primary", { href: address("people") }, "Name people"),
    skipped.size > 0 && button(`Ask the ${skipped.size} skipped again`, again),
  );
}

export async function review() {
  await settled();
  let [[question, ...ahead]] = await Promise.all([fetchQuestions(), loadPeople()]);
  if (comeBack) {
    ahead = [question, ...ahead].filter((each) => each && keyOf(each) !== keyOf(comeBack));
    [question, comeBack] = [comeBack, null];
  }
  const stage = h("div.review");
  const [title, evidence] = [h("h1", { tabindex: -1, "aria-live": "polite" }), h("div")];
  let turn = 0;

  function show() {
    if (!question) return fill(stage, finished()).querySelector("h1").focus();
    const { name, group, probability } = question;
    fill(title, group ? "Are these " : "Is this ", h("bdi", {}, name), "?");
    fill(evidence, h("p.note", {}, `${percent(probability)} likely`), pair(question));
    if (!stage.contains(title)) fill(stage, title, evidence, controls);
    const coming = ahead.slice(0, 3).flatMap(({ faces, reference }) => [...faces, reference]);
    loadFaces(coming).catch(() => {}); // they are asked for again when they are shown
  }

  /** Show the next question; then ask again what follows it, since one answer can settle many. */
  async function advance() {
    const mine = ++turn;
    question = ahead.shift();
    if (question) show();
    await settled();
    if (mine !== turn || !stage.isConnected) return;
    const fresh = await fetchQuestions().catch(toastError);
    if (mine !== turn || !fresh) return;
    ahead = fresh.filter((each) => !question || keyOf(each) !== keyOf(question));
    if (!question) {
      question = ahead.shift();
      show();
    }
  }

  function answer(path, body, message) {
    const asked = question;
    const undone = () => {
      comeBack = stage.isConnected || location.hash === address("review") ? asked : null;
      refresh();
    };
    const many = count(asked.size, "face");
    change(path, { ...body, ...subjectOf(asked) }, message(many), { then() {}, undone });
    advance();
  }

  const name = (person) =>
    answer("label", { name: person }, (many) => `Labelled ${many} as ${person}`);
  const answers = {
    Y: () => name(question.name),
    N: (person = question.name) =>
      answer("label", { name: person, reject: true }, (many) => `Not ${person}: ${many}`),
    I: () => answer("ignore", {}, (many) => `Ignored ${many}`),
    S() {
      skipped.add(keyOf(question));
      advance();
    },
    O: () => go(placeOf(question)),
  };
  const keys = (key) => Boolean(question && answers[key]) && (answers[key](), true);
  const choice = (label, key, look) => button(label, () => keys(key), { key, ...look });
  const other = (person) => {
    title.focus();
    if (question) name(person);
    settled().then(loadPeople).catch(toastError);
  };
  const controls = [
    h(
      "div.row.verdict",
      {},
      choice("Yes", "Y", { kind: "primary", symbol: "check" }),
      choice("No", "N", { symbol: "cross" }),
    ),
    h(
      "div.row",
      {},
      nameField({ label: "Somebody else", key: "other", onpick: other }),
      choice("Skip", "S"),
      choice("Ignore", "I"),
    ),
  ];
  show();
  return { title: "Review", tab: "review", content: stage, keys };
}
