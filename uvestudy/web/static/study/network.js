// Requests that are repeated until they get through. Every route that they call is safe to repeat.

const TIMEOUT_MS = 30000;
const LONGEST_PAUSE_MS = 5000;

/** Sends "trouble" and "calm" as requests fail and recover. */
export const connection = new EventTarget();
let failing = 0;

function pause(milliseconds) {
  return new Promise((resolve) => {
    const done = () => {
      clearTimeout(timer);
      removeEventListener("online", done);
      resolve();
    };
    const timer = setTimeout(done, milliseconds);
    addEventListener("online", done);
  });
}

export async function untilDone(attempt) {
  for (let failures = 0; ; failures += 1) {
    try {
      const result = await attempt(failures);
      if (failures && --failing === 0) connection.dispatchEvent(new Event("calm"));
      return result;
    } catch {
      if (!failures && ++failing === 1) connection.dispatchEvent(new Event("trouble"));
      // Spread out, so that a restarted server is not met by everyone at once.
      await pause(Math.min(LONGEST_PAUSE_MS, 400 * 2 ** failures) * (0.5 + Math.random() / 2));
    }
  }
}

/** Gives {status, body} once the app itself has answered; a proxy's error page is no answer. */
export function post(route, payload) {
  return untilDone(async () => {
    const response = await fetch(`/api/study/${route}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(payload),
      signal: AbortSignal.timeout?.(TIMEOUT_MS),
    });
    if (![200, 204, 403, 409, 410, 413, 422].includes(response.status)) throw new Error(response.statusText);
    return { status: response.status, body: response.status === 204 ? null : await response.json() };
  });
}
