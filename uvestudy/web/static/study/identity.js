// Who this browser is in this study: a random token, made only when its owner consents.

import { forget, keep, keysUnder, recall } from "../site/storage.js";

const parameters = Object.fromEntries(new URLSearchParams(location.search));
const who = ["s", "preview", "rehearsal", "id", "PROLIFIC_PID"].map((name) => parameters[name] ?? "");
const KEY = `token:${JSON.stringify(who)}`;

function setFragment(fragment) {
  history.replaceState(history.state, "", location.pathname + location.search + fragment);
}

export function link() {
  const token = recall(KEY) ?? location.hash.match(/^#p=([0-9a-f]{32})$/)?.[1] ?? null;
  return { study: parameters.s ?? "", parameters, token };
}

export function adopt(token) {
  // Without storage, only the address can carry the token through a reload.
  if (!keep(KEY, token)) setFragment(`#p=${token}`);
}

export function adoptNew() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  adopt([...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join(""));
}

export function forgetAll() {
  const { token } = link();
  forget(KEY, ...(token ? keysUnder(`${token}:`) : []));
  if (location.hash) setFragment("");
}
