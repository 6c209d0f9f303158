// Starts the page: the token, the tabs, the keys that work everywhere, and the views.

import { hasToken, setToken } from "./api.js";
import { undo } from "./changes.js";
import { showShortcuts } from "./dialogs.js";
import { blank, button, fill, h, icon } from "./dom.js";
import { group, ignored } from "./group.js";
import { library } from "./library.js";
import { people } from "./people.js";
import { person } from "./person.js";
import { photo } from "./photo.js";
import { photos } from "./photos.js";
import { review } from "./review.js";
import { address, current, go, refresh, start } from "./router.js";
import { watchScan } from "./scan.js";

const TABS = [
  ["people", "People", "people"],
  ["review", "Review", "review"],
  ["photos", "Photos", "photos"],
  ["library", "Library", "folder"],
];

/** Take the token out of the address, where it came after the # and so reached no server. */
function takeToken() {
  const [, token] = location.hash.match(/^#token=(.+)/) ?? [];
  if (!token) return;
  setToken(token);
  history.replaceState(null, "", address("people"));
}

function askForToken() {
  const input = h("input", {
    type: "password",
    placeholder: "Token",
    autocomplete: "current-password",
    "aria-label": "Token",
    "data-key": "token",
    "data-first": true,
    onkeydown: ({ key }) => key === "Enter" && enter(),
  });

  function enter() {
    setToken(
      input.value
        .split("#token=")
        .at(-1)
        .replace(/[^!-~]/g, ""),
    );
    input.value = "";
    refresh();
    watchScan();
  }

  const text = hasToken()
    ? "That token is not this server's. It makes a new one at each start, unless MIEN_TOKEN is set."
    : "Open the address that mien serve printed, or give the token.";
  const unlock = button("Unlock", enter, { kind: "primary" });
  return { title: "Locked", content: blank("key", "This gallery is locked", text, input, unlock) };
}

function failed(error) {
  if (error.status === 401) return askForToken();
  if (error.status === undefined) console.error(error);
  const [title, way] =
    error.status === 404
      ? ["Nothing here", h("a.button.primary", { href: address("people") }, "Go to the people")]
      : ["That did not work", button("Try again", refresh, { kind: "primary" })];
  return { title, content: blank("review", title, error.message, way) };
}

function focusNameField() {
  const fields = [...document.querySelectorAll("main [role=combobox]")];
  const near = document.activeElement.closest("li")?.querySelector("[role=combobox]");
  (near ?? fields.find((field) => field.getBoundingClientRect().top > 0))?.focus();
}

function onKey(event) {
  if (event.defaultPrevented || event.altKey || document.querySelector("dialog")) return;
  const key = event.key?.toUpperCase();
  const typing = event.target.matches("input:not([type=checkbox])");
  if (event.ctrlKey || event.metaKey) {
    if (key !== "Z" || event.shiftKey || (typing && event.target.value)) return;
    undo();
  } else if (typing) {
    if (key !== "ESCAPE") return;
    if (!current.keys?.(key)) event.target.blur();
  } else if (event.repeat)
    return; // a key held down must not answer unseen questions
  else if (!current.keys?.(key)) {
    if (key === "Z") undo();
    else if (key === "T") focusNameField();
    else if (key === "?") showShortcuts();
    else if (TABS[key - 1]) go(address(TABS[key - 1][0]));
    else return;
  }
  event.preventDefault();
}

fill(
  document.getElementById("tabs"),
  TABS.map(([tab, label, symbol]) =>
    h("a", { href: address(tab), "data-tab": tab }, icon(symbol), label),
  ),
);
document.getElementById("help").addEventListener("click", showShortcuts);
addEventListener("keydown", onKey);
addEventListener("hashchange", takeToken);
takeToken();
start({ people, person, group, ignored, review, photos, photo, library }, failed);
watchScan();
