// Sends pictures through Gradio's queue, which is what charges ZeroGPU time to the right visitor.
// The component has one value, so its questions go one at a time.

const MOST_BYTES = 25_000_000;

let turn = Promise.resolve();
let current = null;
let count = 0;
let connected;
const trigger = new Promise((resolve) => (connected = resolve));

// Called by the hidden component that carries the questions and their answers.
export function connect(gradio) {
  gradio.watch("value", () => {
    const { value } = gradio.props;
    if (value && value.id === current?.id) current.tell(JSON.parse(JSON.stringify(value.views)), value.done);
  });
  connected(gradio.trigger);
}

export function fail() {
  current?.fail("The server is busy or out of reach. Try again.");
}

// Tells `onViews` of a view for each file, as they grow. The question is dropped if it is no longer `wanted`.
export function ask(files, onViews, wanted) {
  turn = turn.then(() => wanted() && send(files, onViews));
}

async function send(files, onViews) {
  const [submit, ...pictures] = await Promise.all([trigger, ...files.map(encode)]);
  return new Promise((resolve) => {
    let latest = [];
    const tell = (views, done) => {
      latest = views;
      if (done) {
        current = null;
        resolve();
      }
      onViews(views);
    };
    const failed = (error, { name }, index) => (latest[index]?.done ? latest[index] : { name, error, done: true });
    current = { id: ++count, tell, fail: (error) => tell(files.map((file, index) => failed(error, file, index)), true) };
    submit("submit", { id: count, pictures });
  });
}

function encode(file) {
  const picture = { name: file.name, size: file.size, data: "" };
  if (file.size > MOST_BYTES) return picture; // The server refuses it by its size, unsent.
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onloadend = () => resolve({ ...picture, data: reader.result?.split(",").at(-1) ?? "" });
    reader.readAsDataURL(file);
  });
}

export async function post(path, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api/demo/${path}`, options).catch(() => null);
  if (response?.ok) return response;
  const said = await response?.json().catch(() => null);
  throw new Error(typeof said?.error === "string" ? said.error : "The server is out of reach. Try again.");
}
