// Boxes over a picture, and drawing one with a pointer or the keyboard.

import { h } from "./dom.js";

const LEAST = 8; // screen pixels; less is a click, not a box

/** Lay an element over a box. Coordinates have (0, 0) at the centre of the top-left pixel. */
export function place(element, [x1, y1, x2, y2], [width, height]) {
  Object.assign(element.style, {
    left: `${(100 * (x1 + 0.5)) / width}%`,
    top: `${(100 * (y1 + 0.5)) / height}%`,
    width: `${(100 * (x2 - x1)) / width}%`,
    height: `${(100 * (y2 - y1)) / height}%`,
  });
  return element;
}

/** Let the user draw on `canvas`, then call `done` with the box, or nothing. Returns a way to stop. */
export function drawBox(canvas, size, done) {
  const outline = h("div.box.drawn", { hidden: true });
  const pad = h(
    "div.pad",
    { tabindex: 0, role: "application", "aria-label": "Draw a face's box" },
    outline,
  );
  const within = (point) =>
    point.map((value, axis) => Math.max(0, Math.min(value, size[axis] - 1)));
  let centre = size.map((side) => side / 2);
  let reach = Math.min(...size) / 10;
  let start = null;
  let box = null;

  function show(one, other) {
    const [[x1, y1], [x2, y2]] = [within(one), within(other)];
    box = [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
    place(outline, box, size).hidden = false;
  }

  function finish(result) {
    pad.remove();
    done(result);
  }

  function pointOf({ clientX, clientY }) {
    const { left, top, width } = pad.getBoundingClientRect();
    return [clientX - left, clientY - top].map((value) => (value * size[0]) / width - 0.5);
  }

  pad.addEventListener("pointerdown", (event) => {
    pad.setPointerCapture(event.pointerId);
    start = pointOf(event);
    show(start, start);
  });
  pad.addEventListener("pointermove", (event) => start && show(start, pointOf(event)));
  pad.addEventListener("pointerup", () => {
    if (start && Math.min(outline.offsetWidth, outline.offsetHeight) >= LEAST) finish(box);
    [start, outline.hidden] = [null, true];
  });
  pad.addEventListener("keydown", (event) => {
    const { key } = event;
    const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[
      key
    ];
    const growth = { "+": 1.15, "=": 1.15, "-": 1 / 1.15 }[key];
    if (key === "Escape") finish();
    else if (key === "Enter" && !outline.hidden) finish(box);
    else if (move || growth || key === "Enter") {
      const stride = reach * (event.shiftKey ? 2 : 0.25);
      centre = within(centre.map((value, axis) => value + stride * (move?.[axis] ?? 0)));
      reach *= growth ?? 1;
      const corner = (sign) => [centre[0] + sign * 0.8 * reach, centre[1] + sign * reach];
      show(corner(-1), corner(1));
    } else return;
    event.preventDefault();
  });
  canvas.append(pad);
  pad.focus({ preventScroll: true });
  return () => finish();
}
