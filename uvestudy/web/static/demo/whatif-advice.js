// What to change. The server tries each hint as an edit with the lite engine, so the advice arrives after the scores.

import { el } from "../site/dom.js";
import { base64From, base64Of, postJson } from "./asker.js";
import { keep } from "./kept.js";
import { isWhole, link, panel, scoreOf, share, signed } from "./parts.js";
import { cueLink, peek } from "./portrait.js";

const SLOT = "intent";
const INTENTS = { style_meant: "The style is meant", rest_pose: "This is a rest pose" };
// A larger upload would be slow to send with every question, so the page's copy of it is sent instead.
const MOST_RESENT_BYTES = 2_000_000;
const UNTESTED = "Gains are the lite engine's predictions. These hints are untested with people: ask real viewers. ";
const STYLISED =
  "Below a human-likeness of 2.5 the paper finds conflict between features harmless, so none concerns it.";

// What the designer has ticked. It stays for the next picture, which is usually a revision of this one.
let ticked = null;
// The latest question, and its answer once that has come.
let latest = null;

export const showsFace = (view) => !view?.warning || Boolean(view.face);

/** The visitor's own file, where the assessed picture is a still that was uploaded. */
export const uploadOf = ({ file, view }) => (view.timeline || view.intent ? null : file);

/** The assessed picture in base64: if possible the very pixels, so that an edit's gain is the edit's alone. */
export async function sourceOf(portrait) {
  const [upload, { picture }] = [uploadOf(portrait), portrait.view];
  return (upload?.size <= MOST_RESENT_BYTES && (await base64From(upload))) || base64Of(picture);
}

/** What the designer says of the picture, and what its file says: a 3D character is known to be at rest. */
export function intentOf(page, view) {
  ticked ??= page.kept.get(SLOT) ?? {};
  return { ...ticked, ...view.intent };
}

/** `{ hints, first, summary }` or `{ error }`; `{}` until it has come; and null for a picture that gets no advice. */
export function adviceOn(page, portrait) {
  const { view } = portrait;
  if (!isWhole(view) || view.as_character || !showsFace(view)) return null;
  const intent = intentOf(page, view);
  const said = JSON.stringify(intent);
  if (latest?.picture !== view.picture || latest.said !== said) {
    const question = { picture: view.picture, said, answer: {} };
    latest = question;
    sourceOf(portrait)
      .then((picture) => postJson("advice", { picture, intent }))
      .catch((error) => ({ error: error.message }))
      .then((answer) => {
        question.answer = answer;
        if (latest === question) portrait.onChange();
      });
  }
  return withOwnHints(latest.answer, view);
}

// A model that names cues in its own words has hints of its own, which no edit can try. They follow the lite engine's.
function withOwnHints(advice, { cues, line }) {
  const own = cues.some(({ effect }) => effect == null) ? (line.hints ?? []) : [];
  if (!advice.hints || !own.length) return advice;
  const added = own.filter((hint) => !advice.hints.some((known) => known.advice === hint.advice));
  return { ...advice, hints: [...advice.hints, ...added], first: advice.first ?? own[0] };
}

/** A hint's words, with its gain and `onTry` if its edit helped. */
export function hintWords({ advice, settings, shapes, gain }, onTry) {
  const change = settings ?? shapes;
  return [advice, change && [" ", share(gain, 1), onTry && link("Try it", () => onTry(change))]].flat();
}

export function changeFirst(page, portrait) {
  const advice = adviceOn(page, portrait);
  if (!advice) return null;
  const retry = () => {
    latest = null;
    portrait.onChange();
  };
  const words = advice.error
    ? [advice.error, link("Try again", retry)]
    : advice.first
      ? hintWords(advice.first, opener(page, portrait))
      : (advice.summary ?? "Trying changes…");
  return el("div", { class: "first" }, el("h3", {}, "Change first"), el("p", {}, words), intents(page, portrait));
}

export function advicePanel(page, portrait) {
  const hints = adviceOn(page, portrait)?.hints ?? [];
  const item = (hint, index) =>
    el(
      "li",
      {},
      el("p", {}, hintWords(hint, opener(page, portrait))),
      el("p", { class: "small" }, hint.cue ? cueLink(portrait, hint.cue, `hint ${index}`) : hint.reason, trial(hint)),
      peek(portrait, `hint ${index}`),
    );
  const stylised = (scoreOf(portrait.view, "human_likeness") ?? 5) < 2.5;
  return (
    hints.length > 0 &&
    panel(
      "What to change",
      el("ul", { class: "hints" }, hints.map(item)),
      el("p", { class: "small" }, UNTESTED, stylised && STYLISED),
    )
  );
}

// A 3D character's What if moves its own blendshapes, and has no painted edits to open.
const opener = (page, { view }) => !view.intent && ((settings) => page.open("whatif").apply(settings));

function trial({ settings, gain }) {
  if (settings) return null;
  if (gain == null) return " Not tried as an edit.";
  // Rounded down, or a gain just under 0.1 would read as enough.
  return ` Tried as an edit, it did not help enough (${signed(Math.floor(100 * gain) / 100)}).`;
}

function intents(page, portrait) {
  const { view } = portrait;
  const intent = intentOf(page, view);
  const box = ([name, label]) => {
    const onchange = ({ target }) => {
      ticked = { ...ticked, [name]: target.checked };
      keep(SLOT, ticked);
      portrait.onChange();
    };
    const state = { checked: Boolean(intent[name]), disabled: name in (view.intent ?? {}) };
    // `data-cue` lets a redraw give the keyboard back.
    return el("label", {}, el("input", { type: "checkbox", "data-cue": name, onchange, ...state }), label);
  };
  return el("div", { class: "intents small controls" }, Object.entries(INTENTS).map(box));
}
