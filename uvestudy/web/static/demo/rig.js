// What if, for a 3D character: its own blendshapes and gaze are the sliders. A picture gets whatif.js instead.

import { el, fill } from "../site/dom.js";
import { ask, base64Of, postJson } from "./asker.js";
import { change, mixedModels, movesList } from "./changes.js";
import { TURN, picturesOf, series, stageOf } from "./character.js";
import { comparison, latestAnswer } from "./compared.js";
import { keep } from "./kept.js";
import { button, decimal, isWhole, link, notices, panel, scoreOf, share } from "./parts.js";
import { slider } from "./sliders.js";
import { askViewers, saveSet } from "./viewers.js";
import { whatIf } from "./whatif.js";
import { hintWords } from "./whatif-advice.js";

const SLOT = "rig";
// Long enough for a run of arrow keys to count as one move.
const SETTLE_MS = 350;
const STEPS = 7;
const DEGREES_A_PIXEL = 0.4;
const TILT = { name: "pitch", label: "Tilt", low: -45, high: 45, neutral: 0, low_label: "down", high_label: "up" };
const GAZE = [
  { name: "across", label: "Gaze across", low: -35, high: 35, neutral: 0, low_label: "left", high_label: "right" },
  { name: "up", label: "Gaze up", low: -25, high: 25, neutral: 0, low_label: "down", high_label: "up" },
];

export function whatIfAny(page) {
  const { portrait } = page.view("single");
  const node = el("div", {});
  let bench = null;

  function follow() {
    const { view } = portrait;
    if (!node.isConnected) return;
    const isRig = isWhole(view) && Boolean(view.source);
    if (bench && !(isRig && bench.before.picture === view.picture && bench.before.name === view.name)) {
      bench.leave();
      bench = null;
    }
    if (isRig) bench ??= new RigBench(page, view);
    const shown = bench?.node ?? pictures.node;
    if (node.firstChild !== shown) fill(node, shown);
  }

  // This listener comes first, so that the pictures' bench is off the page before it hears of a character.
  page.faces.addEventListener("change", follow);
  const pictures = whatIf(page);
  const onShown = () => {
    follow();
    pictures.onShown();
  };
  return { ...pictures, node, onShown, pose: (pose) => bench.set(pose) };
}

class RigBench {
  after = null;
  #asking = null;
  #timer = 0;
  #frame = 0;
  #canvas = el("canvas", {
    class: "easel turning",
    width: 512,
    height: 512,
    role: "img",
    "aria-label": "The character",
  });
  #tally = el("p", { class: "tally", role: "status" });
  #alerts = el("div", { class: "notices" });
  #moves = el("div", { class: "moves" });
  #remedy = el("div", { class: "remedy", role: "status" });
  #list = el("div", { class: "sliders blendshapes" });
  #compared = latestAnswer(comparison, () => this.#draw(this.after));

  constructor(page, before) {
    this.before = before;
    const { contents, pose } = before.source;
    const make = (edit) =>
      slider(
        edit,
        () => this.#preview(),
        () => this.#moved(),
      );
    this.angles = [TURN, TILT, ...(contents.has_gaze ? GAZE : [])].map(make);
    for (const { input } of this.angles) input.step = "1";
    this.shapes = contents.shapes.map((name) => make({ name, label: name, low: 0, high: 2.5, neutral: 0 }));
    const oninput = ({ target }) => {
      for (const { edit, node } of this.shapes)
        node.hidden = !edit.name.toLowerCase().includes(target.value.toLowerCase());
    };
    const search = el("input", {
      type: "search",
      class: "field",
      placeholder: "Find a blendshape",
      "aria-label": "Find a blendshape",
      oninput,
    });
    this.compare = button("compare", "Compare with the original", () => page.open("compare").begin(before, this.after));
    const tools = el(
      "div",
      { class: "tools" },
      el(
        "div",
        { class: "exports" },
        button(null, "Reset", () => this.set(pose)),
        this.compare,
      ),
      this.#alerts,
      panel(
        "Blendshapes",
        this.shapes.length ? [search, this.#list] : el("p", { class: "question" }, "This file has none."),
      ),
      this.#remedy,
      this.#moves,
      panel(
        "View",
        el(
          "div",
          { class: "sliders" },
          this.angles.map(({ node }) => node),
        ),
      ),
      this.#stimuli(page),
    );
    this.node = el("div", { class: "bench chosen" }, el("div", { class: "stand" }, this.#canvas, this.#tally), tools);
    this.#turnByDragging();
    const kept = page.kept.get(SLOT);
    this.set(kept?.picture === before.picture ? kept.pose : pose);
  }

  /** Puts a pose on the sliders, with the blendshapes that it uses first. */
  set({ shapes = {}, yaw = 0, pitch = 0, left_eye: [across, up] = [0, 0] }) {
    const put =
      (values) =>
      ({ edit, input, draw }) => {
        input.value = Object.hasOwn(values, edit.name) ? values[edit.name] : 0;
        draw();
      };
    this.angles.forEach(put({ yaw, pitch, across, up }));
    this.shapes.forEach(put(shapes));
    const unused = ({ input }) => Number(input.valueAsNumber === 0);
    fill(
      this.#list,
      this.shapes.toSorted((a, b) => unused(a) - unused(b)).map(({ node }) => node),
    );
    this.#list.scrollTop = 0;
    this.#moved();
  }

  leave() {
    clearTimeout(this.#timer);
    this.#asking = null;
  }

  #pose() {
    const values = (rows) => rows.map(({ edit, input }) => [edit.name, input.valueAsNumber]);
    const { yaw, pitch, across = 0, up = 0 } = Object.fromEntries(values(this.angles));
    const shapes = Object.fromEntries(values(this.shapes).filter(([, weight]) => weight));
    return { ...this.before.source.pose, shapes, yaw, pitch, left_eye: [across, up], right_eye: [across, up] };
  }

  #turnByDragging() {
    const [turn] = this.angles;
    this.#canvas.addEventListener("pointerdown", (down) => {
      const from = turn.input.valueAsNumber;
      this.#canvas.setPointerCapture(down.pointerId);
      this.#canvas.onpointermove = ({ clientX }) => {
        turn.input.value = from + DEGREES_A_PIXEL * (clientX - down.clientX);
        turn.draw();
        this.#preview();
      };
    });
    this.#canvas.addEventListener("lostpointercapture", () => {
      this.#canvas.onpointermove = null;
      this.#moved();
    });
  }

  #preview() {
    this.leave();
    fill(this.#remedy);
    this.#draw({ done: false });
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() =>
      stageOf(this.before.source.file).then(
        (stage) => this.#canvas.getContext("2d").drawImage(stage.draw(this.#pose()), 0, 0),
        (error) => this.#draw({ done: true, error: error.message }),
      ),
    );
  }

  #moved() {
    this.#preview();
    const { file, pose: start } = this.before.source;
    const pose = this.#pose();
    keep(SLOT, { picture: this.before.picture, pose });
    const key = ({ shapes = {}, yaw = 0, pitch = 0, left_eye = [0, 0] }) =>
      JSON.stringify([shapes, yaw, pitch, left_eye]);
    if (key(pose) === key(start)) return this.#draw(null);
    const asking = {};
    this.#asking = asking;
    const name = [file.name, ...Object.entries(pose.shapes).map(([shape, weight]) => `${shape} ${weight}`)].join(", ");
    const assess = () =>
      ask(
        [{ name, file, pose }],
        (view) => {
          if (view.done) this.#draw(view);
          if (isWhole(view)) this.#advise(pose, asking);
        },
        () => this.#asking === asking,
      );
    this.#timer = setTimeout(assess, SETTLE_MS);
  }

  /** Where the pose shows a new fault, has lower weights of its blendshapes tried, and offers those that mend it. */
  async #advise(pose, asking) {
    const known = new Set(this.before.cues.map(({ key }) => key));
    if (!this.after.cues.some(({ key, polarity }) => polarity === "negative" && !known.has(key))) return;
    try {
      const [stage, sets] = [await stageOf(this.before.source.file), await series()];
      const drawn = (each) => base64Of(stage.draw(each).toDataURL());
      const eased = sets
        .eased(pose)
        .map(({ name, pose }) => ({ words: name, shapes: pose.shapes, picture: drawn(pose) }));
      if (!eased.length || this.#asking !== asking) return;
      const { hints } = await postJson("advice", { picture: drawn(pose), eased });
      const hint = hints.find(({ shapes }) => shapes);
      if (!hint || this.#asking !== asking) return;
      const words = hintWords(hint, (shapes) => this.set({ ...pose, shapes }));
      fill(this.#remedy, panel("Change first", el("p", {}, words), el("p", { class: "small" }, hint.reason)));
    } catch (error) {
      if (this.#asking === asking) fill(this.#remedy, notices({ error: error.message }));
    }
  }

  #draw(after) {
    this.after = after;
    const { before } = this;
    const whole = isWhole(after);
    const [from, to] = [before, after].map((view) => decimal(scoreOf(view, "affinity")));
    const moved = whole ? change(before, after) : null;
    const retry = after?.error && link("Try again", () => this.#moved());
    const scores = el("strong", {}, from, after && (after.done ? ` → ${to} ` : " → …"));
    fill(this.#tally, "Predicted affinity ", scores, moved != null && share(moved, 1), retry);
    fill(this.#alerts, notices({ error: after?.error, warning: after?.warning ?? mixedModels([before, after]) }));
    this.compare.hidden = !whole;
    // The last list stays, faded, while the next is on its way, so that the page does not jump.
    this.#moves.classList.toggle("stale", !whole);
    if (whole) {
      const reason = el("p", { class: "small" }, this.#compared(before, after)?.reason);
      fill(this.#moves, el("div", { class: "panel" }, moved != null && movesList(before, after), reason));
    } else if (!after) fill(this.#moves);
  }

  #stimuli(page) {
    const kinds = { graded: "From rest to these blendshapes", turntable: "A turntable of this pose" };
    const kind = el(
      "select",
      { class: "field", "aria-label": "Series" },
      Object.entries(kinds).map(([value, label]) => el("option", { value }, `${label}, in ${STEPS} steps`)),
    );
    const pictures = async () => {
      const pose = this.#pose();
      if (kind.value === "graded" && !Object.keys(pose.shapes).length)
        throw new Error("Move a blendshape first, or choose the turntable.");
      return picturesOf(this.before.source.file, (await series())[kind.value](pose, STEPS));
    };
    return panel("Make stimuli", kind, el("div", { class: "exports" }, saveSet(pictures), askViewers(page, pictures)));
  }
}
