// Modal dialogs.

import { button, h } from "./dom.js";

/** Show `content(close)` under a title. Resolves to what `close` is given; Escape gives nothing. */
export function dialog(title, content) {
  return new Promise((resolve) => {
    const close = (answer) => {
      resolve(answer);
      element.close();
    };
    const onclose = () => {
      element.remove();
      resolve();
    };
    const element = h(
      "dialog",
      { "aria-labelledby": "dialog-title", onclose },
      h("h2", { id: "dialog-title" }, title),
      content(close),
    );
    document.body.append(element);
    element.showModal();
  });
}

/** A dialog's buttons. Cancel comes first, so that Enter destroys nothing. */
export function choices(close, ...others) {
  return h(
    "div.row.end",
    {},
    button("Cancel", () => close()),
    others,
  );
}

export function confirmErasure(title, text, verb) {
  return dialog(title, (close) => [
    h("p", {}, text),
    choices(
      close,
      button(verb, () => close(true), { kind: "danger" }),
    ),
  ]);
}

const SHORTCUTS = {
  Anywhere: [
    ["1 2 3 4", "People, Review, Photos, Library"],
    ["T", "Type a name"],
    ["Z", "Undo"],
  ],
  Review: [
    ["Y N", "Yes, no"],
    ["S I", "Skip, ignore"],
    ["O", "Open the photo or the group"],
  ],
  Faces: [
    ["← ↑ → ↓", "Move; with Shift, select on the way"],
    ["Space A Esc", "Select one, all, none"],
    ["Enter", "Open the photo"],
  ],
  "A photo": [
    ["← →", "Previous, next"],
    ["D", "Draw in a missed face"],
  ],
};

export function showShortcuts() {
  const line = ([keys, what]) => [
    h(
      "dt",
      {},
      keys.split(" ").map((key) => h("kbd", {}, key)),
    ),
    h("dd", {}, what),
  ];
  return dialog("Keyboard", (close) => [
    Object.entries(SHORTCUTS).map(([where, lines]) => [
      h("h3", {}, where),
      h("dl.shortcuts", {}, lines.map(line)),
    ]),
    h(
      "div.row.end",
      {},
      button("Close", () => close()),
    ),
  ]);
}
