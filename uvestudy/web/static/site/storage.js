// What the browser keeps between reloads. Inside another site's frame localStorage can throw; memory then stands in.

const PREFIX = "uvestudy:";
const memory = new Map();

export function keep(key, value) {
  memory.set(key, value);
  try {
    localStorage.setItem(PREFIX + key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

export function recall(key) {
  try {
    return JSON.parse(localStorage.getItem(PREFIX + key)) ?? memory.get(key);
  } catch {
    return memory.get(key);
  }
}

export function keysUnder(prefix) {
  const keys = new Set(memory.keys());
  try {
    for (const key of Object.keys(localStorage)) if (key.startsWith(PREFIX)) keys.add(key.slice(PREFIX.length));
  } catch {
    // Memory has all that there is.
  }
  return [...keys].filter((key) => key.startsWith(prefix));
}

export function forget(...keys) {
  for (const key of keys) {
    memory.delete(key);
    try {
      localStorage.removeItem(PREFIX + key);
    } catch {
      // It was never stored.
    }
  }
}
