// Work is kept in the browser until the server has it, so that the desk never waits and a reload loses nothing.

import { forget, keep, keysUnder, recall } from "../site/storage.js";

const BATCH = 200;
const LONGEST_WAIT_MS = 5000;

export class Outbox {
  added = 0;
  sending = null;

  // `onState` hears "saved", "saving", "offline", or "refused" and why; `onReply` gets each reply.
  constructor(url, name, { onState, onReply }) {
    Object.assign(this, { url, prefix: `desk:${name}:`, onState, onReply });
    // One storage entry for each item, so that two tabs never overwrite each other's.
    this.items = keysUnder(this.prefix).sort().map(recall);
    addEventListener("beforeunload", (event) => this.items.length && event.preventDefault());
  }

  add(work) {
    const random = crypto.getRandomValues(new Uint32Array(2)).join("");
    const item = { ...work, key: `${Date.now()}-${String(++this.added).padStart(6, "0")}-${random}` };
    this.items.push(item);
    keep(this.prefix + item.key, item);
    this.flush();
  }

  flush() {
    if (this.items.length) this.sending ??= this.sendAll();
    return this.sending;
  }

  async sendAll() {
    this.onState("saving");
    const replies = [];
    for (let wait = 250; this.items.length; ) {
      const batch = this.items.slice(0, BATCH);
      const reply = await this.send(batch);
      if (reply) {
        this.items.splice(0, batch.length);
        forget(...batch.map((item) => this.prefix + item.key));
        replies.push(reply);
      } else {
        await new Promise((resume) => setTimeout(resume, (wait = Math.min(2 * wait, LONGEST_WAIT_MS))));
      }
    }
    this.sending = null;
    this.onState("saved");
    replies.forEach(this.onReply);
  }

  async send(batch) {
    const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(batch) };
    try {
      const response = await fetch(this.url, { ...request, signal: AbortSignal.timeout(20000) });
      if (response.ok) return await response.json();
      if (response.status < 500) this.onState("refused", (await response.json()).error);
      else this.onState("offline");
    } catch {
      this.onState("offline");
    }
    return null;
  }
}
