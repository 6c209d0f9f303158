// The scan's progress, shown above whatever view is open.

import { erase, get, post } from "./api.js";
import { toast, toastError } from "./changes.js";
import { button, count, fill, h } from "./dom.js";
import { dropPictures } from "./images.js";
import { current, refresh } from "./router.js";

const EVERY = 500; // milliseconds between looks at the progress
const REFRESH_EVERY = 4000;

const banner = document.getElementById("scan");
const [stage, numbers] = [h("strong"), h("span.note")];
const bar = h("progress", { "aria-label": "Progress of the scan" });
let timer, waiting;
let refreshed = 0;

export const isScanning = () => !banner.hidden;

export function summary({ state, counts, cause }) {
  if (state === "failed") return `The scan failed: ${cause}`;
  if (state === "stopped") return "The scan was stopped. The next one goes on from there.";
  const { read, faces, unchanged, moved, dropped, failed } = counts;
  const others = Object.entries({ unchanged, moved, gone: dropped, unreadable: failed })
    .filter(([, number]) => number)
    .map(([what, number]) => `, ${number.toLocaleString("en")} ${what}`);
  return `Read ${count(read, "photo")} with ${count(faces, "face")}${others.join("")}`;
}

/** Refresh the view as soon as that takes nothing from under the user's hands. */
function refreshWhenIdle() {
  clearTimeout(waiting);
  refreshed = Date.now();
  const inUse = "dialog, .bar:not([hidden]), .pad, .options:not([hidden]), .pair";
  if (document.querySelector(inUse)) waiting = setTimeout(refreshWhenIdle, EVERY);
  else refresh();
}

function show(scan) {
  const [wasRunning, running] = [isScanning(), scan.state === "running"];
  banner.hidden = !running;
  clearTimeout(timer);
  if (running) {
    const what = scan.stage || "starting";
    fill(stage, what.charAt(0).toUpperCase() + what.slice(1));
    const [done, total] = [scan.done, scan.total].map((number) => number.toLocaleString("en"));
    fill(numbers, scan.total ? `${done} of ${total}` : scan.done > 0 && done);
    if (scan.total) bar.value = scan.done / scan.total;
    else bar.removeAttribute("value");
    timer = setTimeout(watchScan, EVERY);
  } else if (wasRunning) {
    toast(summary(scan), { error: scan.state === "failed" });
    dropPictures();
  }
  const due = running && current.live && Date.now() > refreshed + REFRESH_EVERY;
  if (due || running !== wasRunning) refreshWhenIdle();
}

/** Follow a scan, if one is running. */
export function watchScan() {
  get("scan").then(show, () => {
    if (isScanning()) timer = setTimeout(watchScan, 4 * EVERY);
  });
}

export async function startScan(folders = []) {
  await post("scan", { folders });
  show({ state: "running", stage: "", done: 0, total: 0 });
}

fill(
  banner,
  stage,
  numbers,
  bar,
  button("Stop", () => erase("scan").then(show, toastError), { kind: "quiet" }),
);
