// Pictures need the token too, so they are fetched as they come into view, and kept in memory.

import { get, query, request } from "./api.js";
import { h } from "./dom.js";

const AT_ONCE = 4; // of a browser's six connections, two stay free for answers
const FACES_AT_ONCE = 60;
const MOST_BYTES = 64e6;

const kept = new Map(); // a face's id or a photo's path -> { url, size }, oldest use first
const wanted = new Set();
const keys = new WeakMap();
let bytes = 0;
let loading = 0;

const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) wanted.add(target);
      else wanted.delete(target);
    }
    loadWanted();
  },
  { rootMargin: "400px" },
);
const watched = new Set();

function unwatch(image) {
  watcher.unobserve(image);
  watched.delete(image);
  wanted.delete(image);
}

function drop(key) {
  const { url, size } = kept.get(key);
  URL.revokeObjectURL(url);
  bytes -= size;
  kept.delete(key);
}

function recall(key) {
  const entry = kept.get(key);
  if (kept.delete(key)) kept.set(key, entry);
  return entry?.url;
}

function keep(key, blob) {
  if (kept.has(key)) return;
  kept.set(key, { url: URL.createObjectURL(blob), size: blob.size });
  bytes += blob.size;
  while (bytes > MOST_BYTES) drop(kept.keys().next().value);
}

/** Fetch a photo, and give an address that an <img> can show. */
export async function loadPicture(path) {
  if (!kept.has(path)) keep(path, await (await request("GET", path)).blob());
  return recall(path);
}

/** Fetch some faces in one request. */
export async function loadFaces(ids) {
  const face = [...new Set(ids)].filter((id) => !kept.has(id));
  const found = face.length ? await get("thumbnails", { face }) : {};
  for (const [id, digits] of Object.entries(found)) {
    const jpeg = Uint8Array.from(atob(digits), (character) => character.charCodeAt(0));
    keep(Number(id), new Blob([jpeg], { type: "image/jpeg" }));
  }
}

async function show(images) {
  const isFace = typeof keys.get(images[0]) === "number";
  try {
    await (isFace
      ? loadFaces(images.map((image) => keys.get(image)))
      : loadPicture(keys.get(images[0])));
  } catch (error) {
    if (error.status === 503) return setTimeout(() => images.forEach(watch), 1000);
    for (const image of images) image.parentElement.title = error.message;
  }
  for (const image of images) {
    const url = recall(keys.get(image));
    if (url) image.src = url;
    else image.parentElement.classList.add("missing");
  }
}

function loadWanted() {
  while (wanted.size && loading < AT_ONCE) {
    const faces = [...wanted].filter((image) => typeof keys.get(image) === "number");
    const images = faces.length ? faces.slice(0, FACES_AT_ONCE) : [...wanted].slice(0, 1);
    images.forEach(unwatch);
    loading += 1;
    show(images).finally(() => {
      loading -= 1;
      loadWanted();
    });
  }
}

function watch(image) {
  watched.add(image);
  watcher.observe(image);
}

/** A crop that is not square was cut short by its photo's edge, and has no margin to spare. */
function onload({ target }) {
  target.classList.toggle("tight", Math.abs(target.naturalWidth - target.naturalHeight) > 4);
}

function framed(kind, key) {
  const url = recall(key);
  const image = h("img", { alt: "", draggable: "false", decoding: "sync", src: url, onload });
  keys.set(image, key);
  if (!url) watch(image);
  return h(`span.frame.${kind}`, {}, image);
}

export const picturePath = (id, values) => `photos/${id}/picture${query(values)}`;
export const face = (id) => framed("face", id);
export const picture = (id, values) => framed("picture", picturePath(id, values));

/** Stop waiting for pictures that have left the page. */
export function sweep() {
  for (const image of watched) if (!image.isConnected) unwatch(image);
}

/** Drop every picture: somebody was forgotten, or files have changed. */
export function dropPictures() {
  [...kept.keys()].forEach(drop);
}
