// The folders, the last scan and the export; and the first step with an empty gallery.

import { get, post, setToken } from "./api.js";
import { toastError } from "./changes.js";
import { choices, dialog } from "./dialogs.js";
import { blank, button, count, fill, h, heading, icon } from "./dom.js";
import { address } from "./router.js";
import { isScanning, startScan, summary } from "./scan.js";

/** Let the user type or walk to a folder on the server's machine, and call `use(path)` with it. */
function chooseFolder(title, verb, use) {
  return dialog(title, (close) => {
    const list = h("ul.folders");
    const problem = h("p.problem", { role: "alert" });
    const input = h("input", {
      type: "text",
      spellcheck: "false",
      autocapitalize: "off",
      "aria-label": "Folder",
      oninput: () => enter(input.value, true),
      onkeydown: ({ key }) => key === "Enter" && accept(),
    });
    let turn = 0;

    async function enter(under, typed = false) {
      const mine = ++turn;
      try {
        const { path, parent, folders } = await get("folders", { under });
        if (mine !== turn) return;
        const walking = list.contains(document.activeElement);
        const line = (label, symbol, to) =>
          h(
            "li",
            {},
            button(label, () => enter(to), { kind: "quiet", symbol }),
          );
        const lines = folders.map((each) => line(each.name, "folder", each.path));
        fill(list, parent && line("Up", "up", parent), lines).scrollTop = 0;
        fill(problem);
        if (!typed) input.value = path;
        if (walking) list.querySelector("button")?.focus();
      } catch (error) {
        if (!typed) fill(problem, error.message);
      }
    }

    const accept = () =>
      use(input.value.trim()).then(close, (error) => fill(problem, error.message));
    enter("~");
    return [
      h("p", {}, "Choose a folder on the machine that runs mien."),
      input,
      list,
      problem,
      choices(close, button(verb, accept, { kind: "primary" })),
    ];
  });
}

function addFolder() {
  const choose = () => chooseFolder("Add a folder", "Scan", (path) => startScan([path]));
  const element = button("Add a folder", choose, { kind: "primary", symbol: "plus" });
  return Object.assign(element, { disabled: isScanning() });
}

export function welcome() {
  return blank(
    "folder",
    "Start with a folder of photos",
    "mien finds the faces and groups them by person, and you give each group a name. " +
      "Your photos are never changed, and stay on this machine.",
    addFolder(),
  );
}

function failures(errors) {
  const lines = Object.entries(errors).slice(0, 100);
  const line = ([path, cause]) => h("li", {}, h("bdi", {}, path), h("small", {}, cause));
  return (
    lines.length > 0 &&
    h("details", {}, h("summary", {}, "Files that failed"), h("ul.failures", {}, lines.map(line)))
  );
}

function exportPanel() {
  const guesses = h("input", { type: "checkbox", checked: true });
  const result = h("div", { role: "status" });

  async function run(out) {
    fill(result, h("p.note", {}, "Writing…"));
    const report = await post("export", { out, guesses: guesses.checked }).finally(() =>
      fill(result),
    );
    const failed = Object.keys(report.errors).length;
    const text = `Wrote ${count(report.written, "sidecar")}, ${report.unchanged} unchanged`;
    fill(result, h("p", {}, text, failed > 0 && `, ${failed} failed`), failures(report.errors));
  }

  return h(
    "section.panel",
    {},
    h("h2", {}, "Export the tags"),
    h(
      "p.note",
      {},
      "Writes the names as photo.jpg.xmp, which digiKam and Immich read. Everything else in a sidecar is kept.",
    ),
    h("label.check", {}, guesses, "Include guessed names"),
    h(
      "div.row",
      {},
      button("Export beside the photos", () => run().catch(toastError)),
      button("Export to a folder…", () => chooseFolder("Export to a folder", "Export", run)),
    ),
    result,
  );
}

function lock() {
  setToken(null);
  location.reload();
}

export async function library() {
  const [totals, scan] = await Promise.all([get("library"), get("scan")]);
  const figure = (number, label, href) =>
    h("a.figure", { href }, h("strong", {}, number.toLocaleString("en")), h("span", {}, label));
  const again = button("Scan for changes", () => startScan().catch(toastError));
  again.disabled = isScanning();
  const ended = !["idle", "running"].includes(scan.state);
  return {
    title: "Library",
    tab: "library",
    content: [
      heading("Library", count(totals.faces, "face")),
      h(
        "div.figures",
        {},
        figure(totals.photos, "Photos", address("photos")),
        figure(totals.people, "People", address("people")),
        figure(totals.groups, "Unnamed groups", address("people")),
        figure(totals.ignored, "Ignored faces", address("ignored")),
      ),
      h(
        "section.panel",
        {},
        h("h2", {}, "Folders"),
        h("p.note", {}, "A scan reads only what is new or changed, and keeps every name."),
        h(
          "ul.paths",
          {},
          totals.folders.map((path) => h("li", {}, icon("folder"), h("bdi", {}, path))),
        ),
        h("div.row", {}, addFolder(), totals.folders.length > 0 && again),
        ended && [
          h("p", {}, summary(scan)),
          scan.notes.map((note) => h("p.note", {}, note)),
          failures(scan.errors),
        ],
      ),
      totals.photos > 0 && exportPanel(),
      button("Lock this browser", lock, { kind: "quiet", symbol: "key" }),
    ],
  };
}
