// Takes a participant from consent through each block to the completion code.

import { el } from "../site/dom.js";
import { offerWithdrawal, showDeclined, showFinished } from "./endings.js";
import { adopt, adoptNew, forgetAll, link } from "./identity.js";
import { preload } from "./images.js";
import { post } from "./network.js";
import { Outbox } from "./outbox.js";
import { forget, keep, keysUnder, recall } from "../site/storage.js";
import { runTrial, scriptOf } from "./trial.js";
import { View } from "./view.js";

export default function mount(root) {
  const view = new View(root);
  const tabs = new BroadcastChannel("uvestudy-runner");
  let current = null;

  async function start() {
    current?.abort();
    const mine = (current = new AbortController());
    view.foot.replaceChildren();
    const visit = await admit(view);
    if (!visit || mine.signal.aborted) return;
    const { token } = visit.run;
    adopt(token);
    // The newest tab takes over, so that nobody answers a trial twice and wonders which answer counted.
    tabs.postMessage(token);
    tabs.onmessage = ({ data }) => {
      if (data !== token || mine.signal.aborted) return;
      mine.abort();
      view.message(view.say("elsewhere"), el("div", { class: "actions" }, view.button("resume", start)));
    };
    offerWithdrawal(view, token, () => mine.abort());
    await takePart(view, visit, mine.signal, start);
  }

  start();
}

/** Gives the visit once it has a run, asking for consent if need be; null if it ends here. */
async function admit(view) {
  let { status, body } = await post("arrive", link());
  // The server gives no run while the consent that was agreed to is not the study's current wording.
  while (status === 200 && !body.run) {
    view.speak(body.words, body.banner);
    view.advance(0, 0);
    if ((await view.ask(body.consent.html, "agree", "decline")) === "decline") return showDeclined(view, body.declined);
    view.message(view.say("loading"));
    // Another tab may have consented meanwhile. Otherwise any token here is stale, and so are its answers.
    const again = link().token && (await post("arrive", link()));
    if (!again?.body.run) {
      forgetAll();
      adoptNew();
    }
    ({ status, body } = await post("join", { ...link(), consent: body.consent.id }));
  }
  if (body.words) view.speak(body.words, body.banner);
  return status === 200 ? body : view.message(body.error);
}

async function takePart(view, visit, signal, restart) {
  const { run } = visit;
  let refused = false;
  const outbox = new Outbox(run.token, run.answered, (_, status) => {
    if (signal.aborted) return;
    if (status === 410) restart();
    else refused = true;
  });
  for (const { kind } of run.trials) scriptOf(kind);
  await runBlocks(view, visit, outbox, signal);
  if (signal.aborted) return;
  view.message(view.say("saving"));
  await outbox.sending;
  const { status, body } = await post("finish", { token: run.token });
  if (signal.aborted) return;
  view.warn(refused ? view.say("not_saved") : "");
  // The server decides what is missing: starting again resends what is kept here, and asks for the rest.
  if (status !== 200) return restart();
  forget(...keysUnder(`${run.token}:`));
  showFinished(view, visit, body, restart);
}

async function runBlocks(view, { run, limits }, outbox, signal) {
  const queue = [...run.trials.keys()].filter((position) => !outbox.isSettled(position));
  const blockOf = (position) => run.trials[position].block;
  let follows = false;
  while (queue.length && !signal.aborted) {
    const block = blockOf(queue[0]);
    view.advance(run.trials.length - queue.length, run.trials.length);
    preload(queue.map((position) => run.trials[position]));
    const begun = recall(`${run.token}:begun:${block}`) || outbox.attempts.some(([trial]) => blockOf(trial) === block);
    if (!begun && run.instructions[block]) {
      await view.ask(run.instructions[block], "start");
      keep(`${run.token}:begun:${block}`, true);
      follows = false;
    }
    const position = queue.shift();
    const result = await runTrial(view, run, position, { attempt: outbox.nextAttempt(position), follows, limits }, signal);
    if (!result) return;
    outbox.add(result.answer, result.settled);
    follows = true;
    if (!result.settled) {
      const rest = queue.filter((other) => blockOf(other) === block).length;
      queue.splice(rest && 1 + Math.floor(Math.random() * rest), 0, position);
    }
  }
}
