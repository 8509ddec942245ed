// Polls the job, and fills in the page. The job's text goes in only as text nodes.
import { Charts } from "./charts.js";
import { element, Graph } from "./graph.js";

const byId = (id) => document.getElementById(id);
const graph = new Graph(byId("graph"));
const charts = new Charts(byId("charts"));
const shown = new Map();
let history;

/** Leaves alone what has not changed, so that it can be selected and copied. */
function fill(parent, items, make) {
  const key = JSON.stringify(items);
  if (shown.get(parent) === key) return;
  shown.set(parent, key);
  parent.replaceChildren(...items.map(make));
}

/** A screen reader would also say the state again each time that it was written. */
function write(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function showState(state, text) {
  byId("state").dataset.state = state;
  write("state", text);
  document.body.classList.toggle("stale", state === "lost");
}

function describeResume({ checkpoint, at, takenAt, origin }) {
  const start = origin ? `Started at ${at} from ${origin}, as` : `Resumed at ${at} from`;
  const taken = takenAt ? `, which was taken at ${takenAt}` : "";
  return `${start} checkpoint ${checkpoint}${taken}. Counts and charts begin with this run.`;
}

function showHistory() {
  if (!history) return;
  const chosen = history[document.querySelector("#history input:checked").value];
  byId("early").hidden = chosen.at.length > 0;
  charts.show(chosen);
}

function show(job) {
  document.title = `${job.name} - Millrace`;
  write("name", job.name);
  showState(job.state, job.state);
  write("resumed", job.resumed ? describeResume(job.resumed) : "");
  write("holder", job.watermarkHolder && `The earliest watermark: ${job.watermarkHolder}.`);
  byId("unnamed").hidden = job.showsData;
  fill(byId("stalls"), job.stalls, (stall) => element("li", "", stall));
  fill(byId("tiles"), job.tiles, ([name, value]) =>
    element("div", "", element("dt", "", name), element("dd", "", value)),
  );
  for (const [name, rows] of Object.entries(job.tables)) {
    byId(name).hidden = rows.length === 0;
    fill(byId(name).querySelector("tbody"), rows, (row) =>
      element("tr", "", ...row.map((cell) => element("td", "", cell))),
    );
  }
  history = job.history;
  showHistory();
  graph.show(job.steps);
}

async function poll() {
  const job = await fetch("status.json", { signal: AbortSignal.timeout(10000) })
    .then((reply) => reply.json())
    .catch(() => null);
  setTimeout(poll, 1000);
  if (job) show(job);
  else showState("lost", "no answer: the job may have ended");
}

// The keyboard can scroll only what can take its focus.
for (const box of document.querySelectorAll(".scroll")) {
  box.tabIndex = 0;
  box.role = "region";
  box.ariaLabel = box.closest("section").querySelector("h2, summary").textContent;
}
byId("history").addEventListener("change", showHistory);
byId("unfold").addEventListener("click", () => graph.foldAll(false));
byId("fold").addEventListener("click", () => graph.foldAll(true));
poll();
