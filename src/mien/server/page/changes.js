// Making changes in the order they were asked for, saying what they did, and undoing them.

import { post } from "./api.js";
import { button, fill, h } from "./dom.js";
import { refresh } from "./router.js";

const box = document.getElementById("toast");
const done = []; // { change, message, undone }
let queue = Promise.resolve();
let timer;

export function toast(message, { undoable = false, error = false } = {}) {
  const offer = undoable && button("Undo", undo, { key: "Z" });
  fill(box, h(error ? "div.error" : "div", {}, h("span", {}, message), offer));
  clearTimeout(timer);
  timer = setTimeout(() => fill(box), error || undoable ? 10000 : 4000);
}

export function toastError(error) {
  toast(error.message, { error: true });
}

/** Resolves once every change that was asked for has been answered. */
export const settled = () => queue;

function inTurn(task) {
  queue = queue.then(task).catch((error) => {
    toastError(error);
    refresh();
  });
  return queue;
}

/** Post a change. `then` follows it and `undone` follows its undoing; both refresh by default. */
export function change(path, body, message, { then = refresh, undone = refresh } = {}) {
  return inTurn(async () => {
    const reply = await post(path, body);
    done.push({ change: reply.change, message, undone });
    toast(message, { undoable: true });
    then(reply);
  });
}

export function undo() {
  return inTurn(async () => {
    const last = done.pop();
    if (!last) return toast("Nothing to undo");
    await post(`changes/${last.change}/undo`);
    toast(`Undone: ${last.message}`);
    last.undone();
  });
}

/** Run an erasure, after which nothing earlier can be undone. */
export function erasure(task, message, then = refresh) {
  return inTurn(async () => {
    await task();
    done.length = 0;
    toast(message);
    then();
  });
}
