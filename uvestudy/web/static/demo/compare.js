// Two designs side by side, and what changed from A to B.

import { el, fill } from "../site/dom.js";
import { valley } from "./charts.js";
import { LABELS, SCORED, along, capitalised, caveats, decimal, notices, panel, scoreOf } from "./parts.js";
import { Portrait, cueLink, refill } from "./portrait.js";
import { reportButton } from "./report.js";
import { withCues } from "./stages.js";

export function compare(page) {
  const pair = ["A", "B"].map((badge) => new Portrait(page, draw, badge));
  const [a, b] = pair;
  const [alerts, middle, below] = ["notices", "changes", "below"].map((name) => el("div", { class: name }));
  const exports = el("div", { class: "exports controls" }, reportButton(page, () => node, pair));
  const node = el("div", { class: "compare" }, alerts, a.node, middle, b.node, below, exports);

  function draw() {
    const whole = pair.every(({ view }) => view?.done && !view.error);
    fill(alerts, notices(a.view, "A: "), notices(b.view, "B: "));
    refill(middle, panel("What changed", scores(a.view, b.view),
      whole ? cueChanges(a, b) : el("p", { class: "question" }, "Give a design as A and its revision as B.")));
    const faces = pair.map(({ view }, index) => ({ ...view, badge: "AB"[index] }));
    refill(below, pair.some(({ view }) => view?.parts) && [words(pair), valley(page.landscape, faces)]);
    exports.hidden = !whole;
  }

  draw();
  const receive = (files) => (files.length > 1 ? pair.map((side, index) => side.assess(files[index])) : (a.view ? b : a).assess(files[0]));
  return { node, receive, begin: (view) => a.show(view) };
}

function scores(before, after) {
  const row = (name) => {
    const [from, to] = [before, after].map((view) => scoreOf(view, name));
    const both = from != null && to != null;
    // From the rounded scores, so that the three numbers on the page add up.
    const change = both ? Number(decimal(to)) - Number(decimal(from)) : 0;
    const signed = `${change > 0 ? "+" : change < 0 ? "−" : "±"}${decimal(Math.abs(change))}`;
    const knob = (score, badge) => score != null && el("i", { class: `knob ${badge}`, style: `--at: ${along(score)}` });
    return el("li", { "data-part": name },
      el("div", {}, el("span", {}, LABELS[name]),
        el("span", { class: "small" }, `${decimal(from)} → ${decimal(to)} `, both && el("b", { class: "delta" }, signed))),
      el("div", { class: "gap", style: both && `--at: ${along(to)}; --expected: ${along(from)}` },
        both && el("i", { class: "span" }), knob(from, "A"), knob(to, "B")));
  };
  return [el("ul", { class: "gaps" }, SCORED.map(row)), withinError(before, after), ...caveats([before, after])];
}

function withinError(before, after) {
  const [interval, score] = [before?.parts?.affinity?.interval, scoreOf(after, "affinity")];
  const inside = interval && score != null && interval[0] <= score && score <= interval[1];
  return inside && el("p", { class: "small" }, "B's affinity lies within A's interval, so people may not rank them this way.");
}

function cueChanges(a, b) {
  const identity = (cue) => `${cue.key} ${cue.polarity}`;
  const only = (own, other) => {
    const seen = new Set(other.view.cues.map(identity));
    const cues = own.view.cues.filter((cue) => !seen.has(identity(cue)) && seen.add(identity(cue)));
    return cues.length ? cues.map((cue) => el("li", {}, cueLink(own, cue, capitalised(cue.phrase)))) : el("li", { class: "small" }, "None");
  };
  const list = (title, cues) => el("div", {}, el("h3", {}, title), el("ul", {}, cues));
  return el("div", { class: "cue-changes" }, list("Cues gone from A", only(a, b)), list("Cues new in B", only(b, a)));
}

function words(pair) {
  const cell = (portrait, name) => el("td", {}, portrait.view?.parts?.[name] && withCues(portrait, name, portrait.view.parts[name].text));
  const rows = Object.entries(LABELS).map(([name, label]) => el("tr", {}, el("th", { scope: "row" }, label), pair.map((side) => cell(side, name))));
  const head = el("tr", {}, ["Part", "A", "B"].map((title) => el("th", { scope: "col" }, title)));
  return panel("In the model's words", el("table", { class: "words" }, el("thead", {}, head), el("tbody", {}, rows)));
}
