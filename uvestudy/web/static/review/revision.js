// Editing the six texts. Unsaved edits are kept in the browser, as a panel may talk over one face for a long time.

import { el } from "../site/dom.js";

const unsaved = new Map();

export class Revision {
  constructor(card, send) {
    this.key = `uvestudy revision ${card.token} ${card.version_id}`;
    const kept = this.recall();
    const box = (label, text, rows) =>
      el("textarea", { rows, maxlength: 3000, "aria-label": label, oninput: () => this.remember() }, text);
    this.editors = Object.fromEntries(
      card.parts.map((part) => [part.name, box(part.heading, kept?.texts[part.name] ?? part.text, 3)]),
    );
    this.note = box("What was changed, and why? (optional)", kept?.note, 2);
    const submit = (event) => {
      event.preventDefault();
      send(this.entered());
    };
    this.node = el(
      "form",
      { onsubmit: submit },
      el("p", {}, "Agree on the changes together; one of you saves them. Everyone then votes again."),
      el("label", { class: "review-field" }, this.note.getAttribute("aria-label"), this.note),
      el("button", { class: "review-main" }, "Save for a new vote"),
    );
  }

  entered() {
    const texts = Object.entries(this.editors).map(([name, editor]) => [name, editor.value]);
    return { texts: Object.fromEntries(texts), note: this.note.value };
  }

  remember() {
    unsaved.set(this.key, this.entered());
    try {
      sessionStorage.setItem(this.key, JSON.stringify(this.entered()));
    } catch {
      // Storage can be barred inside a frame; the edits then last until the page is reloaded.
    }
  }

  recall() {
    try {
      return unsaved.get(this.key) ?? JSON.parse(sessionStorage.getItem(this.key));
    } catch {
      return null;
    }
  }
}
