// Draws the job's history as small charts, whose points a pointer or the arrow keys pick out.
import { bytes, count, element, svgElement } from "./graph.js";

// These are the units of a chart's drawing, which is stretched to fit its box.
const WIDTH = 300;
const HEIGHT = 60;

function duration(seconds) {
  if (seconds < 1) return `${Math.round(1000 * seconds)} ms`;
  if (seconds < 120) return `${count(seconds)} s`;
  if (seconds < 7200) return `${count(seconds / 60)} min`;
  return seconds < 172800 ? `${count(seconds / 3600)} h` : `${count(seconds / 86400)} days`;
}

const clock = (time) => `${new Date(time).toISOString().slice(11, 19)}Z`;
const isKnown = (value) => typeof value === "number";

/** A backlog is charted in the unit that the sources report it in. */
function backlogOf(history) {
  if (history.backlogSeconds.some(isKnown)) return { format: duration, lines: { backlogSeconds: "" } };
  if (history.backlogBytes.some(isKnown)) return { format: bytes, lines: { backlogBytes: "" } };
  return { format: count, lines: { backlogElements: "" } };
}

/** `lines` has the name of each figure in the history, and the words that follow its value. */
function chartsOf(history) {
  return [
    { title: "Rate", format: (rate) => `${count(rate)}/s`, lines: { rate: "" } },
    { title: "Watermark lag", format: duration, lines: { watermarkLag: "" } },
    { title: "Backlog", ...backlogOf(history) },
    { title: "State", format: bytes, lines: { stateBytes: " in memory", savedBytes: " saved" } },
    { title: "Memory", format: bytes, lines: { memoryBytes: "" } },
    { title: "Checkpoint time", format: duration, lines: { checkpointSeconds: "" } },
  ];
}

class Chart {
  view;
  #value = element("span", "value");
  #peak = element("span", "peak");
  #span = element("span");
  #drawing = svgElement("svg");
  #cursor = svgElement("path");
  #history;
  #chart;

  /** The time of the point that is picked out. While it is null, the chart tells of the latest. */
  #pickedAt = null;

  constructor(title) {
    const plot = element("div", "plot", this.#drawing);
    const caption = element("div", "caption", element("span", "name", title), this.#value);
    this.view = element("div", "chart", caption, plot, element("div", "axis", this.#span, this.#peak));
    // To a screen reader it is a slider over time, which says the value of each point that the keys reach.
    Object.assign(this.view, { tabIndex: 0, role: "slider", ariaLabel: title });
    this.#drawing.setAttribute("viewBox", `0 0 ${WIDTH} ${HEIGHT}`);
    this.#drawing.setAttribute("preserveAspectRatio", "none");
    this.#drawing.setAttribute("aria-hidden", "true");
    this.#cursor.classList.add("cursor");
    for (const name of ["pointermove", "pointerdown"]) plot.addEventListener(name, (event) => this.#point(event));
    // A finger leaves as soon as it lifts, and would then hide what it had picked.
    plot.addEventListener("pointerleave", (event) => event.pointerType === "touch" || this.#pick(null));
    this.view.addEventListener("keydown", (event) => this.#press(event));
    this.view.addEventListener("blur", () => this.#pick(null));
  }

  show(history, chart) {
    this.#history = history;
    this.#chart = chart;
    const names = Object.keys(chart.lines);
    const values = names.flatMap((name) => history[name]).filter(isKnown);
    this.view.hidden = values.length === 0;
    if (this.view.hidden) return;
    const peak = Math.max(...values);
    this.#peak.textContent = `peak ${chart.format(peak)}`;
    this.#span.textContent = `since ${clock(history.at[0])}`;
    this.#drawing.replaceChildren(
      ...names.flatMap((name, line) => this.#line(history[name], peak, line)),
      this.#cursor,
    );
    this.#pick(this.#pickedAt);
  }

  #x(index) {
    const times = this.#history.at;
    return times.length === 1 ? WIDTH : (WIDTH * (times[index] - times[0])) / (times.at(-1) - times[0]);
  }

  /** Its scale starts at zero. It has a gap where the figure was not known, and a point between two gaps is a dot. */
  #line(values, peak, number) {
    const courses = { joined: "", lone: "" };
    values.forEach((value, index) => {
      if (!isKnown(value)) return;
      const place = `${this.#x(index).toFixed(1)},${(HEIGHT * (1 - value / (peak || 1))).toFixed(1)}`;
      if (isKnown(values[index - 1])) courses.joined += `L${place}`;
      else if (isKnown(values[index + 1])) courses.joined += `M${place}`;
      else courses.lone += `M${place}h0`;
    });
    return Object.entries(courses).map(([kind, course]) => {
      const path = svgElement("path");
      path.setAttribute("d", course);
      path.classList.add(kind, `line${number}`);
      return path;
    });
  }

  #pickedIndex() {
    const times = this.#history.at;
    const index = this.#pickedAt === null ? -1 : times.findIndex((time) => time >= this.#pickedAt);
    return index === -1 ? times.length - 1 : index;
  }

  #pick(time) {
    this.#pickedAt = time;
    if (this.view.hidden) return;
    const index = this.#pickedIndex();
    const parts = Object.entries(this.#chart.lines).flatMap(([name, words], line) => {
      const value = this.#history[name][index];
      return isKnown(value) ? [element("span", `line${line}`, this.#chart.format(value) + words), " "] : [];
    });
    if (parts.length === 0) parts.push("unknown ");
    if (time !== null) parts.push(element("span", "when", `at ${clock(this.#history.at[index])}`));
    this.#value.replaceChildren(...parts);
    this.view.ariaValueMax = this.#history.at.length - 1;
    this.view.ariaValueNow = index;
    this.view.ariaValueText = this.#value.textContent;
    this.#cursor.setAttribute("d", time === null ? "" : `M${this.#x(index)},0V${HEIGHT}`);
  }

  #point(event) {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    const times = this.#history.at;
    this.#pick(times[0] + ((times.at(-1) - times[0]) * (event.clientX - left)) / width);
  }

  #press(event) {
    const times = this.#history.at;
    const index = this.#pickedIndex();
    const wanted = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: times.length }[event.key];
    if (wanted === undefined || event.altKey) return;
    event.preventDefault();
    this.#pick(times[Math.max(wanted, 0)] ?? null);
  }
}

export class Charts {
  #host;
  #byTitle = new Map();

  constructor(host) {
    this.#host = host;
  }

  /** A chart's element is made once, so that it keeps the keyboard's focus. */
  show(history) {
    for (const chart of chartsOf(history)) {
      if (!this.#byTitle.has(chart.title)) {
        this.#byTitle.set(chart.title, new Chart(chart.title));
        this.#host.append(this.#byTitle.get(chart.title).view);
      }
      this.#byTitle.get(chart.title).show(history, chart);
    }
  }
}
