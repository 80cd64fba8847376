import { el } from "../site/dom.js";
import { ask, choices, scale, textField } from "../study/form.js";

function field(trial, item, name) {
  const question = item.optional ? `${item.question} ${trial.say("questionnaire.optional")}` : item.question;
  if (item.type === "scale") return scale(name, question, item.low, item.high, item.labels);
  if (item.type === "choice") return choices(name, question, item.labels.map((label, value) => ({ value, label })));
  return textField(name, question, item.type === "number" ? { inputmode: item.low < 0 ? "text" : "decimal" } : {});
}

// Full-width, Arabic, Persian and Devanagari digits and a decimal comma are all read as the number that they mean.
function number(text) {
  const digits = text.normalize("NFKC").replace(/[\u0660-\u0669\u06f0-\u06f9]/g, (digit) => digit.charCodeAt(0) % 16)
    .replace(/[\u0966-\u096f]/g, (digit) => digit.charCodeAt(0) - 0x966).replace(/[,\u066b]/, ".");
  return /^-?\d+(\.\d+)?$/.test(digits) ? Number(digits) : NaN;
}

function answer(item, value = "") {
  const text = value.trim();
  if (!text) return null;
  if (item.type === "choice") return item.labels[text];
  return item.type === "text" ? text : number(text);
}

export default async function questionnaire(trial) {
  const { heading, items } = trial.detail;
  const fields = [heading && el("h1", {}, heading), ...items.map((item, index) => field(trial, item, `item${index}`))];
  const values = await ask(trial, fields, (now) => {
    for (const [index, item] of items.entries()) {
      const given = answer(item, now[`item${index}`]);
      if (given === null && !item.optional) return [`item${index}`, trial.say("unanswered")];
      if (given !== null && "low" in item && !(given >= item.low && given <= item.high)) {
        return [`item${index}`, trial.say("questionnaire.range", item)];
      }
    }
    return null;
  });
  return { answers: Object.fromEntries(items.map((item, index) => [item.name, answer(item, values[`item${index}`])])) };
}
