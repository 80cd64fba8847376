// Answers on their way to the server. They stay in the browser until the end, so that even a server restored from an
// older backup can be sent them again.

import { post } from "./network.js";
import { forget, keep, keysUnder, recall } from "../site/storage.js";

export class Outbox {
  /** `stored` lists the server's [trial, attempt, settled]. `onRefused(trial, status)` hears of what it turns down. */
  constructor(token, stored, onRefused) {
    this.token = token;
    this.onRefused = onRefused;
    this.sending = Promise.resolve();
    this.attempts = [...stored];
    const known = new Set(stored.map(([trial, attempt]) => this.key({ trial, attempt })));
    for (const key of keysUnder(`${token}:answer:`).filter((key) => !known.has(key))) {
      const { answer, settled } = recall(key);
      this.add(answer, settled);
    }
  }

  key({ trial, attempt }) {
    return `${this.token}:answer:${trial}:${attempt}`;
  }

  add(answer, settled) {
    keep(this.key(answer), { answer, settled });
    this.attempts.push([answer.trial, answer.attempt, settled]);
    this.sending = this.sending.then(() => this.send(answer));
  }

  async send(answer) {
    const { status } = await post("answers", { token: this.token, answer });
    if (status !== 204) {
      forget(this.key(answer));
      this.onRefused(answer.trial, status);
    }
  }

  isSettled(trial) {
    return this.attempts.some(([other, , settled]) => other === trial && settled);
  }

  nextAttempt(trial) {
    return Math.max(-1, ...this.attempts.filter(([other]) => other === trial).map(([, attempt]) => attempt)) + 1;
  }
}
