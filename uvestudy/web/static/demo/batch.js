// Many faces as a sortable table.

import { el, fill } from "../site/dom.js";
import { ask, post } from "./asker.js";
import { valley } from "./charts.js";
import { acceptDrops, exampleFile, filePicker } from "./intake.js";
import { LABELS, SCORED, along, button, caveats, decimal, icon, notices, save, saveJson, scoreOf } from "./parts.js";
import { reportButton } from "./report.js";

const MOST_FILES = 200;
const AT_ONCE = 8;

export function batch(page) {
  let rows = [];
  let order = null;
  const picker = filePicker(receive, true);
  const [alerts, table, notes, chart] = ["notices", "sheet", "small", "chart"].map((name) => el("div", { class: name }));
  const progress = el("p", { class: "small", role: "status" });
  const tell = (error) => fill(alerts, notices({ error: error.message }));
  const lines = () => sorted().filter((view) => view.done).map((view) => view.line ?? { image: view.name, error: view.error });
  const saveCsv = () => post("csv", lines()).then(async (reply) => save("assessments.csv", await reply.blob()), tell);
  const tray = el("div", { class: "tray controls" }, picker, icon("face"),
    el("p", {}, el("strong", {}, "Drop a set of faces here"), el("span", { class: "small" }, `Up to ${MOST_FILES} pictures`)),
    button("upload", "Choose pictures", () => picker.click(), { class: "action main" }),
    button(null, "Use the examples", () => Promise.all(page.examples.map(exampleFile)).then(receive, tell)));
  const exports = el("div", { class: "exports controls" },
    button("download", "CSV", saveCsv), button("download", "JSON", () => saveJson("assessments.json", lines())),
    reportButton(page, () => node, []), button(null, "Clear", clear), progress);
  const node = el("div", { class: "batch" }, tray, alerts, exports, table, notes, chart);
  acceptDrops(node, receive);

  function receive(files) {
    const taken = files.slice(0, MOST_FILES - rows.length);
    const left = files.length - taken.length;
    fill(alerts, notices({ warning: left && `${left} left out: this page holds ${MOST_FILES} pictures. For more, use the command uvestudy assess.` }));
    const own = rows;
    for (let start = 0; start < taken.length; start += AT_ONCE) {
      const [some, first] = [taken.slice(start, start + AT_ONCE), rows.length];
      rows.push(...some.map(({ name }) => ({ name })));
      const update = (views) => {
        own.splice(first, views.length, ...views);
        draw();
      };
      ask(some, update, () => own === rows);
    }
    draw();
  }

  function clear() {
    rows = [];
    fill(alerts);
    draw();
  }

  function sorted() {
    if (!order) return rows;
    const { column, sign } = order;
    if (column === "name") return rows.toSorted((a, b) => sign * a.name.localeCompare(b.name, undefined, { numeric: true }));
    const key = (view) => (scoreOf(view, column) == null ? 9 : sign * scoreOf(view, column));
    return rows.toSorted((a, b) => key(a) - key(b));
  }

  function heading(column, label) {
    const sign = order?.column === column ? order.sign : 0;
    const onclick = () => {
      order = { column, sign: sign ? -sign : column === "name" ? 1 : -1 };
      draw();
      table.querySelector("[aria-sort] button").focus();
    };
    return el("th", { scope: "col", "aria-sort": sign ? (sign > 0 ? "ascending" : "descending") : null }, el("button", { type: "button", onclick }, label));
  }

  function draw() {
    const done = rows.filter((view) => view.done);
    progress.textContent = `${done.length} of ${rows.length} done`;
    exports.hidden = !rows.length;
    const head = el("tr", {}, heading("name", "Picture"), SCORED.map((name) => heading(name, LABELS[name])));
    fill(table, rows.length > 0 && el("table", {}, el("thead", {}, head), el("tbody", {}, sorted().map((view) => row(page, view)))));
    fill(notes, caveats(done));
    fill(chart, rows.length > 0 && done.length === rows.length && valley(page.landscape, done.filter((view) => !view.warning)));
  }

  draw();
  return { node, receive };
}

function row(page, view) {
  const thumbnail = view.picture ? el("img", { src: view.picture, alt: "" }) : el("i", {});
  const open = { type: "button", class: "open", disabled: !view.line, onclick: () => page.open("single").show(view) };
  const cell = (name) => {
    const score = scoreOf(view, name);
    return el("td", { "data-part": name }, decimal(score), el("i", { class: "mini", style: `--at: ${along(score ?? 1)}` }));
  };
  const flag = (view.warning || view.note) && el("span", { class: view.warning ? "flag" : "small" }, view.warning ?? view.note);
  return el("tr", {},
    el("th", { scope: "row" }, el("button", open, thumbnail, el("span", {}, el("span", { class: "name" }, view.name), flag))),
    view.error ? el("td", { colspan: SCORED.length, class: "flag" }, view.error) : SCORED.map(cell));
}
