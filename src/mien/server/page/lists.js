// Long lists, fetched a page at a time.

import { toastError } from "./changes.js";
import { button } from "./dom.js";

/**
 * Fill `container` with `render(item)` for the items of `fetchPage({ limit, offset })`. Returns the
 * items and a button for more, which presses itself when it comes into view if the list is
 * `endless`. `lengths` remembers how far the user has gone, for a refresh and for Back.
 */
export async function paged({ name, lengths, container, fetchPage, render, size, endless }) {
  const items = [];
  let busy = false;

  async function extend(limit) {
    const page = await fetchPage({ limit: limit + 1, offset: items.length });
    more.hidden = page.length <= limit;
    items.push(...page.slice(0, limit));
    container.append(...page.slice(0, limit).map(render));
  }

  async function showMore() {
    if (busy || more.hidden) return;
    busy = true;
    try {
      await extend(endless ? size : Math.max(size, items.length));
      lengths[name] = items.length;
      watcher.unobserve(more);
      if (endless) watcher.observe(more); // it may still be in view
    } catch (error) {
      toastError(error);
    }
    busy = false;
  }

  const more = button("Show more", showMore, { kind: "more" });
  const watcher = new IntersectionObserver(
    (entries) => entries.at(-1).isIntersecting && showMore(),
    { rootMargin: "600px" },
  );
  more.dataset.key = `more-${name}`;
  container.dataset.list = name;
  await extend(Math.max(size, lengths[name] ?? 0));
  if (endless) watcher.observe(more);
  return { items, more };
}
