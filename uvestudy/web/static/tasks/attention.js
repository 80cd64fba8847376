import { ask, choices } from "../study/form.js";

export default async function attention(trial) {
  const word = (choice) => trial.say(`attention.${choice}`);
  const question = trial.say("attention.question", { answer: word(trial.detail.asked) });
  const options = trial.detail.choices.map((choice, value) => ({ value, label: word(choice) }));
  const fault = (now) => (now.choice ? null : ["choice", trial.say("unanswered")]);
  return { choice: Number((await ask(trial, choices("choice", question, options), fault)).choice) };
}
