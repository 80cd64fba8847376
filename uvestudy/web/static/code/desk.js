// The coding desk. It runs in the browser, and asks the server only for what has changed.

import { el, fill } from "../site/dom.js";
import { requestJson } from "../site/network.js";
import { Outbox } from "../site/outbox.js";
import { keep, recall } from "../site/storage.js";
import { Codebook } from "./codebook.js";
import { showCodebook } from "./dialogs.js";
import { Drafts, identity } from "./drafts.js";
import { card, keyButton } from "./parts.js";
import { dueStep, isOffered, itemsOf, leftToDo, needsPractice, STEPS } from "./steps.js";

const API = "/api/code/studies";
const POLL_MS = 5000;
const BATCH = 200;
const SAVING = {
  saved: "All saved",
  saving: "Saving…",
  held: "Stored, but not yet backed up. This browser keeps a copy.",
  offline: "Not saved yet. Go on; it is kept here and sent when the server answers.",
  refused: "Not saved yet, but kept in this browser. ",
};

export default async function mount(root) {
  root.classList.add("desk");
  try {
    const { coder, studies } = await requestJson(API);
    const asked = new URLSearchParams(location.search).get("s");
    const study = studies.find(({ name }) => name === asked) ?? studies.at(-1);
    const advice = el("p", {}, "Ask the researcher to tick your name on the Coding page.");
    if (study) await new Desk(root, coder, studies, study).start();
    else fill(root, card("Nothing to code yet", advice));
  } catch (error) {
    const again = keyButton("", "Reload", () => location.reload(), { class: "desk-main" });
    const keys = el("div", { class: "desk-keys" }, again);
    fill(root, card("The desk could not be opened", el("p", {}, error.message), keys));
  }
}

/** The state with the server's news in it, which replace all entries of the texts whose ids are in `changed`. */
function withChanges(state, { changed, texts, cases, ...parts }) {
  const replaced = new Set(changed);
  const merged = (old, news, order) => [...old.filter(({ id }) => !replaced.has(id)), ...news].sort(order);
  return {
    ...state,
    ...parts,
    texts: merged(state.texts, texts, (one, other) => one.place - other.place),
    cases: merged(state.cases, cases, (one, other) => Number(one.id > other.id) - Number(one.id < other.id)),
  };
}

class Desk {
  steps = el("nav", { "aria-label": "Steps" });
  saving = el("span", { id: "desk-saving", role: "status" }, SAVING.saved);
  notices = el("div", { role: "alert" });
  body = el("div");
  // How many items have been sent from this page. An item's `sentAs` is this count when it was last worked on.
  sent = 0;
  reading = false;
  // The server's mark of the state in hand, or null when that state is known to be out of date.
  mark = null;
  // The mark at which the whole state was last read.
  wholeMark = null;

  constructor(root, coder, studies, study) {
    this.root = root;
    this.url = `${API}/${study.id}`;
    this.name = `${coder}:${study.id}:${study.name}`;
    this.outbox = new Outbox({
      prefix: `desk:${this.name}:`,
      send: (items) => requestJson(this.url, { body: items }),
      batch: BATCH,
      warnOnLeaving: true,
      onState: (state, error) => this.showSaving(state, error),
      onReply: (receipt, items) => this.heard(receipt, items),
    });
    const onchange = ({ target }) => location.assign(`?${new URLSearchParams({ s: target.value })}`);
    const options = studies.map(({ name }) => el("option", { selected: name === study.name }, name));
    const choice = studies.length > 1 && el("select", { "aria-label": "Study", onchange }, options);
    const book = keyButton("F1", "Codebook", () => showCodebook(this));
    const header = el("header", {}, choice || el("b", {}, study.name), this.steps, book, this.saving);
    fill(root, header, this.notices, this.body);
  }

  async start() {
    if (this.outbox.items.length) fill(this.body, card("Sending the work that this browser has kept…"));
    await this.outbox.flush();
    this.mark = await requestJson(`${this.url}/mark`);
    this.wholeMark = this.mark;
    this.adopt(await requestJson(this.url));
    const hasDraft = (step) => isOffered(this.state, step) && this.drafts(step).newestIn(this.itemsOf(step)) >= 0;
    const begun = Object.keys(STEPS).findLast(hasDraft);
    this.open(begun ?? (needsPractice(this.state) ? "exercises" : dueStep(this.state)));
    addEventListener("keydown", (event) => this.press(event));
    addEventListener("click", () => this.regainFocus());
    document.addEventListener("visibilitychange", () => this.refresh());
    setInterval(() => this.refresh(), POLL_MS);
  }

  itemsOf(step) {
    return itemsOf(this.state, step);
  }

  drafts(step) {
    return new Drafts(`desk-drafts:${this.name}:${step}`);
  }

  /** Queues work for the server. `item` is the item of the state that the work has just changed. */
  send(work, item) {
    const random = crypto.getRandomValues(new Uint32Array(2)).join("");
    const key = `${Date.now()}-${String(++this.sent).padStart(6, "0")}-${random}`;
    if (item) item.sentAs = this.sent;
    this.outbox.add(key, { ...work, key });
  }

  /** Shows a message until it is dismissed. `action` is the label and the effect of a further button. */
  tell(message, action) {
    const button = (label, effect) =>
      keyButton("", label, () => {
        notice.remove();
        effect?.();
      });
    const buttons = [action && button(action.label, action.effect), button("Dismiss")];
    const notice = el("p", { class: "desk-alert" }, el("span", {}, message), buttons);
    this.notices.append(notice);
  }

  /** `at` is the identity of the item to begin with. */
  open(step, at) {
    this.step = step;
    this.root.dataset.step = step;
    this.view = new STEPS[step].View(this);
    fill(this.body, this.view.node);
    this.view.start(at);
    this.drawSteps();
  }

  openDueStep() {
    this.open(dueStep(this.state));
  }

  /** Takes a coder who is only waiting to the step that has work for them. Guesses and suggestions wait to be chosen. */
  moveOn() {
    const due = dueStep(this.state);
    const hasWork = due === "cases" || (!["guesses", "groups"].includes(due) && leftToDo(this.state, due) > 0);
    if (this.view.atEnd && due !== this.step && hasWork) this.open(due);
  }

  drawSteps() {
    const button = (step) => {
      const { label, optional } = STEPS[step];
      const [offered, current] = [isOffered(this.state, step), step === this.step];
      const left = offered && !current && step !== "exercises" && leftToDo(this.state, step);
      const attributes = { disabled: !offered && !current, "aria-current": current && "step" };
      const title = left ? `${label} (${left.toLocaleString("en")})` : label;
      return (offered || !optional) && keyButton("", title, () => this.open(step), attributes);
    };
    fill(this.steps, Object.keys(STEPS).map(button));
  }

  showSaving(state, error) {
    const refused = error?.status >= 400 && error.status < 500;
    const shown = state !== "failing" ? state : refused ? "refused" : "offline";
    this.saving.dataset.state = shown;
    fill(this.saving, SAVING[shown], refused && error.message);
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
    /** @type {HTMLElement} */
    const target = this.body.querySelector("#desk-search, [tabindex], .desk-main");
    target?.focus({ preventScroll: true });
  }

  heard({ version, refused, conflicts }, items) {
    const overtaken = items.filter(({ key, verdict }) => conflicts.includes(key) && verdict !== "undone");
    const cases = overtaken.map(({ text, image }) => identity({ id: text, image }));
    overtaken.forEach(({ codes, note, version }, at) => {
      this.drafts("cases").set(cases[at], { codes, version, reason: note });
    });
    // Until the state is read again, these would pass for saved, and their drafts would be dropped as needless.
    for (const item of cases.map((one) => this.cases?.get(one))) if (item) item.work = null;
    const compare = cases.length > 0 && { label: "Compare with yours", effect: () => this.open("cases", cases[0]) };
    if (refused.length) this.tell(refused.join(" "), compare);
    if (!this.view) return;
    if (refused.length > conflicts.length || version !== this.codebook.version) this.mark = null;
    // The settlement that won may have arrived already, and been passed over for the coder's own.
    else if (conflicts.length) this.mark &&= this.wholeMark;
    if (this.mark === null || conflicts.length) this.refresh();
    else if (!this.steps.contains(document.activeElement)) this.drawSteps();
  }

  async refresh() {
    if (document.hidden || this.reading || this.outbox.items.length) return;
    this.reading = true;
    const [sentBefore, since] = [this.sent, this.mark];
    const read = await this.readIfChanged(since).catch(() => null);
    this.reading = false;
    // An open dialog is about the state that it was opened in, so the news waits for the next turn.
    if (!read || this.mark !== since || this.root.querySelector("dialog")) return;
    this.mark = read.mark;
    if (!read.news.changed) this.wholeMark = read.mark;
    this.update(read.news.changed ? withChanges(this.state, read.news) : read.news, sentBefore);
  }

  async readIfChanged(since) {
    const mark = await requestJson(`${this.url}/mark`);
    if (mark === since) return null;
    return { mark, news: await requestJson(`${this.url}?${new URLSearchParams({ since: since ?? "" })}`) };
  }

  update(state, sentBefore) {
    const [before, { version }] = [this.state, this.codebook];
    this.adopt(state);
    // What was decided while the state was being read is newer than it.
    for (const step of Object.keys(STEPS)) {
      for (const newer of itemsOf(before, step).filter((item) => item.sentAs > sentBefore)) {
        const read = this.itemsOf(step).find((item) => identity(item) === identity(newer));
        if (read) Object.assign(read, newer, "work" in newer && { work: this.codebook.carryWork(newer.work, version) });
      }
    }
    const stays = isOffered(state, this.step) || (this.step === "guesses" && state.guesses.length && !this.view.atEnd);
    if (!stays) {
      const label = STEPS[this.step].label;
      if (!this.view.atEnd) this.tell(`The researcher has closed “${label}” for now. What you saved is kept.`);
      return this.openDueStep();
    }
    this.view.refreshed();
    this.moveOn();
    this.drawSteps();
  }

  adopt(state) {
    this.state = state;
    this.cases = new Map(state.cases.map((item) => [identity(item), item]));
    if (state.codebook.version !== this.codebook?.version) this.codebook = new Codebook(state.codebook);
    const told = recall(`desk-told:${this.name}`) ?? [];
    const answered = state.proposals.filter((proposal) => proposal.state !== "open");
    for (const proposal of answered.filter(({ id }) => !told.includes(id))) {
      this.tell(`Your proposal “${proposal.path.join(" › ")}” was ${proposal.state}.`);
    }
    keep(
      `desk-told:${this.name}`,
      answered.map(({ id }) => id),
    );
  }
}
