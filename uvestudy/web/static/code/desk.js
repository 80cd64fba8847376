// The coding desk: reads a coder's work once, and from then on runs in the browser.

import { el, fill } from "../site/dom.js";
import { Codebook } from "./codebook.js";
import { showCodebook } from "./dialogs.js";
import { FirstPass } from "./first-pass.js";
import { Guesses } from "./guesses.js";
import { Outbox } from "./outbox.js";
import { card, keyButton } from "./parts.js";
import { Practice } from "./practice.js";
import { Reconciliation } from "./reconciliation.js";

const API = "/api/code/studies";
const REFRESH_MS = 15000;
const STEPS = {
  exercises: ["Practice", Practice],
  texts: ["First pass", FirstPass],
  guesses: ["Who wrote it?", Guesses],
  cases: ["Reconcile", Reconciliation],
};
const SAVING = {
  saved: "All saved",
  saving: "Saving…",
  offline: "Not saved yet. Go on; it is kept here and sent when the server answers.",
  refused: "Not saved yet, but kept in this browser. ",
};

export default async function mount(root) {
  root.classList.add("desk");
  try {
    const { coder, studies } = await read(API);
    const asked = new URLSearchParams(location.search).get("s");
    const study = studies.find(({ name }) => name === asked) ?? studies.at(-1);
    if (study) await new Desk(root, coder, studies, study).start();
    else fill(root, card("Nothing to code yet", el("p", {}, "Ask the researcher to tick your name on the Coding tab.")));
  } catch (error) {
    fill(root, card("The desk could not be opened", el("p", {}, `${error.message} Reload the page to try again.`)));
  }
}

async function read(url) {
  const response = await fetch(url, { cache: "no-store" });
  if (!response.ok) throw new Error(`The server answered ${response.status}.`);
  return response.json();
}

class Desk {
  steps = el("nav", { "aria-label": "Steps" });
  saving = el("span", { id: "desk-saving", role: "status" }, SAVING.saved);
  alert = el("p", { class: "desk-alert", role: "alert" });
  body = el("div");

  constructor(root, coder, studies, study) {
    Object.assign(this, { root, url: `${API}/${study.id}` });
    this.outbox = new Outbox(this.url, `${coder}:${study.id}:${study.name}`, {
      onState: (state, why) => {
        this.saving.dataset.state = state;
        fill(this.saving, SAVING[state], why);
      },
      onReply: (reply) => this.heard(reply),
    });
    const onchange = ({ target }) => (location.search = new URLSearchParams({ s: target.value }));
    const options = studies.map(({ name }) => el("option", { selected: name === study.name }, name));
    const title = studies.length > 1 ? el("select", { "aria-label": "Study", onchange }, options) : el("b", {}, study.name);
    const book = keyButton("F1", "Codebook", () => showCodebook(this));
    fill(root, el("header", {}, title, this.steps, book, this.saving), this.alert, this.body);
  }

  async start() {
    await this.outbox.flush();
    this.adopt(await read(this.url));
    this.open(this.dueStep());
    addEventListener("keydown", (event) => this.press(event));
    addEventListener("click", () => this.regainFocus());
    setInterval(() => !document.hidden && (this.behind || !this.busy()) && this.refresh(), REFRESH_MS);
  }

  adopt(state) {
    this.state = state;
    this.codebook = new Codebook(state.codebook);
    this.behind = false;
  }

  // In the middle of a first pass there is nothing new to learn from the server, and much to read.
  busy() {
    return this.step !== "cases" && this.state.texts.some((item) => !item.work);
  }

  offered() {
    const { stage, exercises, texts, guesses, cases } = this.state;
    return {
      exercises: stage === "first pass" && exercises.length > 0,
      texts: stage === "first pass",
      guesses: guesses.length > 0 && texts.every((item) => item.work),
      cases: cases.length > 0,
    };
  }

  dueStep() {
    const { exercises, texts, guesses } = this.state;
    const offered = this.offered();
    if (offered.exercises && exercises.some((item) => !item.tried) && !texts.some((item) => item.work)) return "exercises";
    if (offered.guesses && guesses.some((item) => !item.guess)) return "guesses";
    return offered.cases ? "cases" : "texts";
  }

  open(step) {
    this.step = this.root.dataset.step = step;
    this.view = new STEPS[step][1](this);
    fill(this.body, this.view.node);
    this.view.start();
    this.drawSteps();
  }

  drawSteps() {
    const offered = this.offered();
    const buttons = Object.entries(STEPS).map(([step, [label]]) =>
      keyButton("", label, () => this.open(step), { disabled: !offered[step], "aria-current": step === this.step && "step" }),
    );
    fill(this.steps, buttons);
  }

  press(event) {
    if (!this.root.isConnected || this.root.querySelector("dialog")) return;
    if (event.key === "F1") {
      event.preventDefault();
      showCodebook(this);
    } else if (event.key === "Enter" && !event.repeat && event.target.matches(".desk-end")) {
      event.target.querySelector("[data-enter]")?.click();
    }
  }

  // A stray click must not leave the keyboard dead.
  regainFocus() {
    if (document.activeElement !== document.body || !getSelection().isCollapsed) return;
    this.body.querySelector("#desk-search, [tabindex], .desk-main")?.focus({ preventScroll: true });
  }

  heard({ version, refused }) {
    if (!this.state) return fill(this.alert, refused.join(" "));
    if (refused.length) fill(this.alert, refused.join(" "), keyButton("", "Dismiss", () => fill(this.alert)));
    this.behind ||= refused.length > 0 || version !== this.codebook.version;
    if (this.behind) this.refresh();
    else if (!this.steps.contains(document.activeElement)) this.drawSteps();
  }

  async refresh() {
    const [added, before] = [this.outbox.added, this.state];
    if (this.outbox.items.length) return;
    const state = await read(this.url).catch(() => null);
    // Work that was done while this was being read is newer than it; the next reply or tick tries again.
    if (!state || added !== this.outbox.added || this.root.querySelector("dialog")) return;
    const seen = JSON.stringify(state);
    if (seen === this.seen && !this.behind) return;
    this.seen = seen;
    this.adopt(state);
    if (state.stage !== before.stage && (this.step !== "cases" || !this.offered().cases)) return this.open(this.dueStep());
    this.view.refreshed();
    this.drawSteps();
  }
}
