// The small parts that the desk's screens share.

import { el } from "../site/dom.js";

// A button that names its key, and that leaves the cursor where it was.
export function keyButton(key, label, action, attributes = {}) {
  const keepFocus = (event) => event.preventDefault();
  const own = { type: "button", onclick: action, onmousedown: keepFocus };
  return el("button", { ...own, ...attributes }, key && el("kbd", {}, key), label);
}

export function card(title, ...content) {
  return el("section", { class: "desk-card" }, el("h2", {}, title), ...content);
}

export function progress(done, total, words) {
  return el(
    "div",
    { class: "desk-progress" },
    el("progress", { value: done, max: Math.max(total, 1), "aria-label": "Your progress" }),
    el("span", {}, `${done.toLocaleString("en")} of ${total.toLocaleString("en")} ${words}`),
  );
}
