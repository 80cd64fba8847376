// A run of texts to decide one after another, with going back and undo. The first pass and reconciliation are both one.

import { el, fill } from "../site/dom.js";
import { Editor } from "./editor.js";
import { card, keyButton, progress } from "./parts.js";

export class Round {
  at = 0;
  undoable = [];

  // A subclass gives `items`, `words`, `layout(item)`, `ending()`, `confirm(work)` and `send(item, work)`.
  constructor(desk, keys = {}) {
    this.desk = desk;
    this.keys = {
      ".": () => this.noCue(),
      ArrowLeft: () => this.step(-1),
      ArrowRight: () => this.step(1),
      undo: () => this.undo(),
      ...keys,
    };
    this.editor = new Editor(desk, { keys: this.keys, onEnter: (codes) => this.enter(codes) });
    this.node = el("div");
  }

  get item() {
    return this.items[this.at];
  }

  start() {
    this.at = -1;
    this.goOn();
  }

  // The server's state was read again: stay on the same text, and keep what is being typed.
  refreshed() {
    const at = this.items.findIndex((item) => identity(item) === this.shown);
    if (at < 0) return this.start();
    this.at = at;
    if (this.item.work && !this.editor.codes.length && !this.editor.input.value) return this.show(at);
    this.editor.redraw();
    this.draw();
  }

  show(at) {
    this.at = at;
    this.shown = this.item && identity(this.item);
    const hint = this.item?.reopened && !this.item.work ? "The codebook has changed here, so this is asked again." : "";
    this.editor.reset(this.item?.work?.codes, hint);
    this.draw();
  }

  draw() {
    const done = this.items.filter((item) => item.work).length;
    const [title, advice, ...more] = this.item ? [] : this.ending();
    const back = [keyButton("←", "Back", this.keys.ArrowLeft), keyButton("Ctrl Z", "Undo", this.keys.undo)];
    const onkeydown = (event) => ["ArrowLeft", "z"].includes(event.key) && this.editor.press(event);
    const ending = () => card(title, el("p", {}, advice), el("div", { class: "desk-keys" }, more, back));
    const body = this.item ? this.layout(this.item) : el("div", { class: "desk-end", tabindex: -1, onkeydown }, ending());
    fill(this.node, progress(done, this.items.length, this.words), body);
    (this.item ? this.editor.input : body).focus({ preventScroll: true });
  }

  buttons(...more) {
    return el(
      "div",
      { class: "desk-keys" },
      keyButton("Enter", "Save", () => this.editor.finish(), { class: "desk-main" }),
      keyButton(".", "No cue", this.keys["."]),
      more,
      keyButton("←", "Back", this.keys.ArrowLeft),
      keyButton("→", "Skip", this.keys.ArrowRight),
      keyButton("Ctrl Z", "Undo", this.keys.undo),
    );
  }

  step(by) {
    if (this.at + by >= this.items.length) this.goOn();
    else this.show(Math.max(0, this.at + by));
  }

  // To the next open item; those that were skipped come round again at the end.
  goOn() {
    const later = this.items.findIndex((item, at) => at > this.at && !item.work);
    const next = later >= 0 ? later : this.items.findIndex((item) => !item.work);
    this.show(next >= 0 ? next : this.items.length);
  }

  enter(codes) {
    if (codes.length) this.confirm({ verdict: "cues", codes, note: "" });
    else if (this.item.work && this.item.work.verdict !== "cues") this.goOn();
    else this.editor.say("Add a quadruple, or press . if this text has no cue.");
  }

  noCue() {
    if (this.editor.codes.length) this.editor.say("Remove the quadruples with Backspace first.");
    else this.confirm({ verdict: "none", codes: [], note: "" });
  }

  decide(work) {
    this.undoable.push({ of: this.shown, before: this.item.work, version: this.desk.codebook.version });
    this.record(this.item, work);
    this.goOn();
  }

  undo() {
    const last = this.undoable.pop();
    const at = this.items.findIndex((item) => identity(item) === last?.of);
    if (at < 0) return this.editor.say("There is nothing to undo. ← goes back to earlier texts.");
    // Codes from before the codebook changed may no longer exist, so the text is simply opened again.
    this.record(this.items[at], last.version === this.desk.codebook.version ? last.before : null);
    this.show(at);
    this.editor.say("Undone.");
  }

  record(item, work) {
    item.work = work;
    this.send(item, { ...(work ?? { verdict: "undone", codes: [], note: "" }), version: this.desk.codebook.version });
  }
}

export function quoted(text) {
  return el("p", { id: "desk-text", dir: "auto", "aria-live": "polite" }, text);
}

export function identity(item) {
  return `${item.id} ${item.image ?? ""}`;
}
