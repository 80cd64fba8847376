// The ways out of a study: finishing, declining and withdrawing.

import { el } from "../site/dom.js";
import { forgetAll } from "./identity.js";
import { post } from "./network.js";
import { prose } from "./view.js";

function wayOut(view, { code, url }) {
  if (!code) return [];
  const shown = el("output", { id: "completion-code", dir: "ltr" }, code);
  const copy = view.button("copy", async () => {
    getSelection().selectAllChildren(shown);
    // Plain HTTP has no clipboard API; the code is then left selected.
    await navigator.clipboard?.writeText(code).then(() => { copy.textContent = view.say("copied"); }, () => {});
  }, "plain");
  return [
    el("div", { class: "code" }, el("label", { for: "completion-code" }, view.say("code")), shown, copy),
    url && el("div", { class: "actions" }, el("a", { class: "main", href: url, target: "_top" }, view.say("leave"))),
  ];
}

export function showDeclined(view, exit) {
  view.message(view.say("declined"), ...wayOut(view, exit));
}

export function showFinished(view, visit, exit, restart) {
  const next = () => { forgetAll(); restart(); };
  view.advance(0, 0);
  view.show(
    prose(visit.run.debrief),
    ...wayOut(view, exit),
    el("p", { class: "aside" }, view.say("reference", { reference: exit.reference })),
    visit.reusable && el("div", { class: "actions" }, view.button("another", next, "plain")),
  );
  // On a shared device, the next person must not be able to erase this one's answers.
  if (visit.reusable) view.foot.replaceChildren();
}

export function offerWithdrawal(view, token, stop) {
  const erase = async () => {
    stop();
    view.foot.replaceChildren();
    view.advance(0, 0);
    view.message(view.say("loading"));
    await post("withdraw", { token });
    forgetAll();
    view.message(view.say("withdrawn"));
  };
  const dialog = el("dialog", { "aria-labelledby": "withdraw-question", onkeydown: (event) => event.stopPropagation() },
    el("p", { id: "withdraw-question" }, view.say("withdraw_question")),
    el("div", { class: "actions" }, view.button("withdraw_no", () => dialog.close()), view.button("withdraw_yes", erase, "plain")),
  );
  view.foot.replaceChildren(view.button("withdraw", () => dialog.showModal(), "quiet"), dialog);
}
