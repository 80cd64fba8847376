import { el } from "../site/dom.js";
import { ask, textField } from "../study/form.js";

const BOXES = ["first", "second", "third"];

export default async function cues(trial) {
  const boxes = BOXES.map((name) => textField(name, trial.say(`cues.${name}`), { "data-ends-if-empty": true }));
  const given = (values) => BOXES.map((name) => values[name].trim()).filter(Boolean);
  const fields = el("fieldset", {}, el("legend", {}, trial.say("cues.question")), boxes);
  const values = await ask(trial, fields, (now) => (given(now).length ? null : ["first", trial.say("cues.missing")]));
  return { cues: given(values) };
}
