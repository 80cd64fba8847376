// One design: its picture, the ways to choose another, and the region behind a chosen cue.

import { el, fill } from "../site/dom.js";
import { ask, post } from "./asker.js";
import { acceptDrops, exampleFile, filePicker, fromCamera, fromClipboard } from "./intake.js";
import { button, capitalised, icon } from "./parts.js";

export class Portrait {
  view = null;
  cue = null;
  #regions = new Map();
  #asking = null;

  // `onChange` is told whenever the view or the chosen cue changes.
  constructor(page, onChange, badge = null) {
    this.onChange = onChange;
    const picker = filePicker(([file]) => this.assess(file));
    this.picture = el("img", { class: "picture", hidden: true, alt: "" });
    this.spot = el("img", { class: "spot", alt: "" });
    this.invitation = el("button", { type: "button", class: "invitation", onclick: () => picker.click() },
      icon("face"), el("strong", {}, "Choose a face"), el("span", {}, "or drop or paste one here"));
    this.frame = el("div", { class: "frame" }, this.invitation, this.picture, this.spot, badge && el("b", { class: "badge" }, badge));
    this.caption = el("p", { class: "caption", "aria-live": "polite" });
    this.examples = el("div", { class: "examples controls", role: "group", "aria-label": "Examples" },
      page.examples.map((example) => this.#example(example)));
    const ways = el("div", { class: "ways controls" }, picker,
      button("upload", "Upload", () => picker.click()),
      button("paste", "Paste", () => this.#from(fromClipboard())),
      button("camera", "Camera", () => this.frame.querySelector(".finder") || this.#from(fromCamera(this.frame))));
    this.node = el("div", { class: "portrait" }, this.frame, this.caption, ways, this.examples);
    acceptDrops(this.node, ([file]) => this.assess(file));
  }

  assess(file) {
    this.show({ name: file.name, done: false });
    const asking = (this.#asking = {});
    const wanted = () => this.#asking === asking;
    ask([file], ([view]) => wanted() && view && this.#update(view), wanted);
  }

  show(view) {
    this.#asking = null;
    this.#regions = new Map();
    this.cue = null;
    this.#update(view);
  }

  async choose(cue) {
    this.cue = this.isChosen(cue) ? null : cue;
    this.#draw();
    if (!this.cue) return;
    const chosen = this.cue;
    const region = await this.region(cue).catch((error) => ({ method: error.message }));
    if (this.cue === chosen) this.#draw(region);
  }

  isChosen(cue) {
    return this.cue?.part === cue.part && this.cue.phrase === cue.phrase;
  }

  region({ key }) {
    const regions = this.#regions;
    if (!regions.has(key)) {
      const asked = post("region", { picture: this.view.picture.split(",")[1], key }).then((reply) => reply.json());
      asked.catch(() => regions.delete(key));
      regions.set(key, asked);
    }
    return regions.get(key);
  }

  #update(view) {
    if (view.picture && view.picture !== this.view?.picture) this.picture.src = view.picture;
    this.view = view;
    this.picture.hidden = !view.picture;
    this.picture.alt = `The assessed picture: ${view.name}`;
    this.invitation.hidden = Boolean(view.picture) || !view.done;
    for (const example of this.examples.children) example.setAttribute("aria-pressed", example.title === view.name);
    this.#draw(this.cue && this.shownRegion);
  }

  #draw(region = null) {
    this.shownRegion = region;
    if (region?.picture) this.spot.src = region.picture;
    this.frame.classList.toggle("spotlit", Boolean(region?.picture));
    this.frame.classList.toggle("busy", !this.view.done || Boolean(this.cue && !region));
    fill(this.caption, this.cue ? this.regionCaption() : el("span", { class: "name" }, this.view.name));
    this.onChange();
  }

  regionCaption() {
    return [el("strong", {}, `${capitalised(this.cue.phrase)}. `), this.shownRegion?.method ?? "Looking for it…"];
  }

  #example(example) {
    const onclick = () => this.#from(exampleFile(example));
    return el("button", { type: "button", title: example.caption, onclick }, el("img", { src: example.url, alt: example.caption }));
  }

  #from(coming) {
    coming.then((file) => file && this.assess(file), (error) => fill(this.caption, el("strong", { role: "alert" }, error.message)));
  }
}

// A cue's words, as something to press. A span, because a button cannot break across lines of prose.
export function cueLink(portrait, cue, text = cue.phrase) {
  const choose = () => portrait.choose(cue);
  const onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    choose();
  };
  const state = { "aria-pressed": String(portrait.isChosen(cue)), "data-cue": `${cue.part} ${cue.phrase}` };
  const title = `A ${cue.polarity} cue. Press to see where it is.`;
  return el("span", { class: `cue ${cue.polarity}`, role: "button", tabindex: 0, title, onclick: choose, onkeydown, ...state }, text);
}

// On a narrow screen the portrait has scrolled away, so the region is shown again beside its cue.
export function peek(portrait, part) {
  if (portrait.cue?.part !== part) return null;
  const src = portrait.shownRegion?.picture ?? portrait.view.picture;
  return el("figure", { class: "peek" }, el("img", { src, alt: "" }), el("figcaption", {}, portrait.regionCaption()));
}

// Refills `node`, and gives the keyboard back to the cue that had it.
export function refill(node, ...children) {
  const focused = node.contains(document.activeElement) && document.activeElement.dataset.cue;
  fill(node, ...children);
  if (focused) [...node.querySelectorAll(".cue")].find((cue) => cue.dataset.cue === focused)?.focus({ preventScroll: true });
}
