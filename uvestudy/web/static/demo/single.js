// One face: its stages, what to change, and where it lies.

import { el, fill } from "../site/dom.js";
import { localScores, valley } from "./charts.js";
import { button, capitalised, notices, panel, saveJson, scoreOf } from "./parts.js";
import { Portrait, cueLink, peek, refill } from "./portrait.js";
import { reportButton } from "./report.js";
import { stages } from "./stages.js";

export function single(page) {
  const [alerts, advice, charts] = ["notices", "advice", "charts"].map((name) => el("div", { class: name }));
  const portrait = new Portrait(page, draw);
  const cards = stages(portrait);
  const guide = el("p", { class: "small guide controls" }, "Press a marked cue to see where it is: ",
    el("span", { class: "cue negative" }, "lowers affinity"), " ", el("span", { class: "cue positive" }, "raises it"));
  const exports = el("div", { class: "exports controls" },
    reportButton(page, () => node, [portrait]),
    button("download", "JSON", () => saveJson("assessment.json", portrait.view.line)),
    button("compare", "Compare with a revision", () => page.open("compare").begin(portrait.view)));
  const node = el("div", { class: "single" }, alerts, portrait.node, el("div", { class: "answer" }, cards.node, guide, advice, charts, exports));
  let noticed;

  function draw() {
    const { view } = portrait;
    const whole = Boolean(view?.done && !view.error);
    // An alert is announced each time that it is put on the page.
    const now = JSON.stringify([view?.error, view?.warning, view?.note]);
    if (now !== noticed) fill(alerts, notices(view));
    noticed = now;
    cards.draw();
    node.classList.toggle("doubtful", Boolean(view?.warning));
    guide.hidden = !view?.cues?.length;
    exports.hidden = !whole;
    refill(advice, whole && !view.warning && hints(portrait));
    fill(charts, valley(page.landscape, whole ? [view] : []), localScores(page.landscape, whole ? view : null));
  }

  draw();
  return { node, receive: ([file]) => portrait.assess(file), show: (view) => portrait.show(view) };
}

function hints(portrait) {
  const { view } = portrait;
  const item = ({ advice, reason, cue }) =>
    el("li", {}, el("p", {}, advice), el("p", { class: "small" }, cue ? cueLink(portrait, cue, capitalised(reason)) : reason),
      cue && portrait.isChosen(cue) && peek(portrait, cue.part));
  const stylised = (scoreOf(view, "human_likeness") ?? 5) < 2.5;
  return panel("What to change",
    view.hints.length ? el("ul", { class: "hints" }, view.hints.map(item)) : el("p", {}, "The model found nothing here that calls for a change."),
    el("p", { class: "small" }, "These hints are untested with people: try them, then ask real viewers. ",
      stylised && "Below a human-likeness of 2.5 the paper finds conflict between features harmless, so none concerns it."));
}
