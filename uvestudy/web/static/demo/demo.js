// The demo page: its heading, the state of the model, and three views of its answers.

import { el, fill } from "../site/dom.js";
import { batch } from "./batch.js";
import { compare } from "./compare.js";
import { acceptDrops } from "./intake.js";
import { notices, svg } from "./parts.js";
import { single } from "./single.js";

const VIEWS = { single: ["One face", single], compare: ["Compare two", compare], batch: ["Batch", batch] };

export default async function mount(element) {
  const modelNote = el("div", { class: "model", role: "status" });
  const stage = el("div", { class: "view" });
  const nav = el("nav", { class: "modes", "aria-label": "What to assess" });
  const root = el("div", { class: "demo" }, masthead(), el("div", { class: "bar-top" }, nav, modelNote), stage, footer());
  fill(element, root);
  const { landscape, examples, closed } = await fetchSoon("page");
  if (closed) return fill(stage, notices({ note: closed }));

  const made = {};
  let current;
  const open = (name) => {
    current = made[name] ??= VIEWS[name][1](page);
    fill(stage, current.node);
    for (const tab of nav.children) tab.setAttribute("aria-pressed", tab.dataset.view === name);
    if (nav.getBoundingClientRect().top < 0) nav.scrollIntoView();
    return current;
  };
  const page = { landscape, examples, modelNote, open };
  fill(nav, Object.entries(VIEWS).map(([name, [label]]) => el("button", { type: "button", "data-view": name, onclick: () => open(name) }, label)));
  open("single");
  acceptDrops(root, (files) => (files.length > 1 && current === made.single ? open("batch") : current).receive(files));
  addEventListener("paste", ({ clipboardData }) => clipboardData.files.length && current.receive([...clipboardData.files]));
  return followModel(modelNote);
}

async function followModel(node) {
  for (let shown; ; await pause(shown.state === "failed" ? 15_000 : 1000)) {
    const model = await fetchSoon("model");
    if (JSON.stringify(model) !== JSON.stringify(shown)) drawModel(node, model);
    shown = model;
    if (model.state === "ready" || model.state === "off") return;
  }
}

function drawModel(node, { state, message, fraction, name, standing }) {
  node.dataset.state = state;
  const waiting = state === "loading" || state === "downloading";
  fill(node, el("i", {}), el("p", {},
    state === "ready" ? [el("strong", {}, `Answered by ${name}. `), standing] : el("strong", {}, message),
    waiting && " You can choose a face already.",
    fraction != null && el("progress", { value: fraction, "aria-label": "The model's download" })));
}

async function fetchSoon(path) {
  for (; ; await pause(2000)) {
    const response = await fetch(`/api/demo/${path}`).catch(() => null);
    if (response?.ok) return response.json();
  }
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function masthead() {
  const mark = svg("svg", { viewBox: "0 0 40 24", "aria-hidden": true },
    svg("path", { d: "M2 16C8 16 11 7 16 7s5 14 10 14S33 3 38 3" }), svg("circle", { cx: 26, cy: 12, r: 2.6 }));
  return el("header", { class: "masthead" },
    el("p", { class: "brand" }, mark, "uvestudy"),
    el("h1", {}, "Is this face ", el("em", {}, "uncanny"), ", and why?"),
    el("p", { class: "lede" }, "Show it a robot, an avatar or a doll. See the reasons in four stages, where each cue lies, and what you might change."));
}

function footer() {
  const code = [
    "from gradio_client import Client, handle_file",
    `client = Client("${location.origin}")`,
    'answer = client.predict(handle_file("face.png"), api_name="/assess")',
  ];
  return el("div", { class: "colophon small" },
    el("p", {}, "Pictures are assessed in memory and not kept. Every score is a model's prediction, not a rating by people. The four stages follow the UVE-PCoT method."),
    el("details", {}, el("summary", {}, "Use it from Python"), el("pre", { tabindex: 0 }, code.join("\n"))),
    el("p", {}, el("a", { href: "/admin" }, "Researchers: run a study")));
}
