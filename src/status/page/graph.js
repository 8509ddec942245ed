// Draws the steps as nested boxes, by the parts of their names, and joins them with lines.

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export const svgElement = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
// With the prefixes that the tables have.
export const count = (amount) => compact.format(amount).replace("K", "k").replace("B", "G");
const sum = (steps, field) => steps.reduce((total, step) => total + step[field], 0);

export function bytes(amount) {
  const power = Math.min(Math.floor(Math.log10(Math.max(amount, 1)) / 3), 4);
  return `${Number((amount / 1000 ** power).toPrecision(3))} ${["", "k", "M", "G", "T"][power]}B`;
}

/** A box is a step, or a composite with the boxes within it. `ids` are all the steps that it stands for. */
function nest(steps) {
  const root = { path: "", ids: [], composites: new Map(), children: [] };
  const composites = new Set(
    steps.flatMap(({ name }) => [...name.matchAll(/\//g)].map((at) => name.slice(0, at.index))),
  );
  steps.forEach((step, id) => {
    const parts = step.name.split("/");
    // A step may bear the name of the composite that it ends.
    if (composites.has(step.name)) parts.push(parts.at(-1));
    let box = root;
    for (const label of parts.slice(0, -1)) {
      if (!box.composites.has(label)) {
        box.composites.set(label, {
          label,
          path: `${box.path}/${label}`,
          ids: [],
          composites: new Map(),
          children: [],
        });
        box.children.push(box.composites.get(label));
      }
      box = box.composites.get(label);
      box.ids.push(id);
    }
    box.children.push({ label: parts.at(-1), ids: [id] });
  });
  return root;
}

/** Rows of boxes, each below those that feed it. */
function rank(boxes, steps) {
  const depthOfStep = new Map();
  const rows = [];
  for (const box of boxes) {
    const feeders = box.ids.flatMap((id) => [...steps[id].inputs, ...steps[id].sideInputs]);
    const depth = feeders.reduce((most, id) => Math.max(most, (depthOfStep.get(id) ?? -1) + 1), 0);
    for (const id of box.ids) depthOfStep.set(id, depth);
    rows[depth] ??= [];
    rows[depth].push(box);
  }
  return rows;
}

export class Graph {
  #host;
  #steps = [];
  #shape = "";
  #isFolded = true;
  #exceptions = new Set();
  #nodes = [];
  #lines = svgElement("svg");

  constructor(host) {
    this.#host = host;
    new ResizeObserver(() => this.#drawLines()).observe(host);
  }

  show(steps) {
    this.#steps = steps;
    // Another job may have taken the port.
    const shape = JSON.stringify(steps.map((step) => [step.name, step.inputs]));
    if (shape !== this.#shape) this.#build();
    this.#shape = shape;
    this.#update();
  }

  foldAll(isFolded) {
    this.#isFolded = isFolded;
    this.#exceptions.clear();
    this.#build();
    this.#update();
  }

  #toggle(path) {
    if (!this.#exceptions.delete(path)) this.#exceptions.add(path);
    this.#build();
    this.#update();
    [...this.#host.querySelectorAll("button")].find((button) => button.dataset.path === path).focus();
  }

  #build() {
    this.#nodes = [];
    this.#host.replaceChildren(this.#lines, this.#layOut(nest(this.#steps)));
  }

  #layOut(composite) {
    const rows = rank(composite.children, this.#steps);
    return element("div", "ranks", ...rows.map((row) => element("div", "rank", ...row.map((box) => this.#draw(box)))));
  }

  #draw(box) {
    const title = element(box.children ? "button" : "span", "title", box.label);
    if (box.children) {
      const isOpen = this.#isFolded === this.#exceptions.has(box.path);
      title.dataset.path = box.path;
      title.setAttribute("aria-expanded", isOpen);
      title.addEventListener("click", () => this.#toggle(box.path));
      if (isOpen) return element("div", "group", title, this.#layOut(box));
    }
    const [figures, marks, load] = ["figures", "marks", "load"].map((name) => element("div", name));
    const view = element("div", "node", title, figures, marks, load);
    view.title = this.#steps[box.ids[0]].line;
    this.#nodes.push({ ids: box.ids, view, figures, marks, load });
    return view;
  }

  #update() {
    const readers = this.#steps.map(() => []);
    this.#steps.forEach((step, id) => {
      for (const input of step.inputs) readers[input].push(id);
    });
    for (const { ids, view, figures, marks, load } of this.#nodes) {
      const within = new Set(ids);
      const all = ids.map((id) => this.#steps[id]);
      const exits = ids.filter((id) => readers[id].some((reader) => !within.has(reader))).map((id) => this.#steps[id]);
      const entries = all.filter((step) => step.inputs.some((input) => !within.has(input)));
      figures.textContent = exits.length
        ? `${count(sum(exits, "outRate"))}/s out, ${count(sum(exits, "emitted"))} in all`
        : `${count(sum(entries, "inRate"))}/s in, ${count(sum(entries, "received"))} in all`;
      const share = Math.min(sum(all, "load"), 1);
      const state = sum(all, "stateBytes");
      figures.append(
        element("div", "", `${Math.round(100 * share)}% of workers' time${state ? `, ${bytes(state)} state` : ""}`),
      );
      load.style.width = `${100 * share}%`;
      const isHeldBack = all.some((step) => step.isHeldBack);
      const [late, failed, spilled] = ["late", "failed", "spilledBytes"].map((field) => sum(all, field));
      marks.textContent = [
        isHeldBack && "held back",
        late && `${count(late)} late`,
        failed && `${count(failed)} failed`,
        spilled && `${bytes(spilled)} spilled`,
      ]
        .filter(Boolean)
        .join(", ");
      view.classList.toggle("held", isHeldBack);
    }
    this.#drawLines();
  }

  #drawLines() {
    const origin = this.#host.getBoundingClientRect();
    const boxOfStep = new Map();
    const boxes = this.#nodes.map(({ ids, view }) => {
      const { left, top, width, height } = view.getBoundingClientRect();
      const box = {
        x: left - origin.left + width / 2,
        top: top - origin.top,
        bottom: top - origin.top + height,
        reach: width / 2,
      };
      for (const id of ids) boxOfStep.set(id, box);
      return box;
    });
    const paths = new Map();
    this.#steps.forEach((step, id) => {
      for (const input of [...step.inputs, ...step.sideInputs]) {
        const [from, to] = [boxOfStep.get(input), boxOfStep.get(id)];
        if (from !== to) paths.set(route(from, to, boxes), !step.inputs.includes(input));
      }
    });
    this.#lines.replaceChildren(
      ...[...paths].map(([course, isSide]) => {
        const path = svgElement("path");
        path.setAttribute("d", course);
        path.classList.toggle("side", isSide);
        return path;
      }),
    );
  }
}

/** With an arrowhead. It goes round to the right of boxes that it would pass behind, as if it joined them. */
function route(from, to, boxes) {
  const bend = (x1, y1, x2, y2) => `C${x1},${(y1 + y2) / 2} ${x2},${(y1 + y2) / 2} ${x2},${y2}`;
  const head = `M${to.x - 4},${to.top - 6} L${to.x},${to.top} L${to.x + 4},${to.top - 6}`;
  const between = boxes.filter((box) => box.top > from.bottom && box.bottom < to.top).sort((a, b) => a.x - b.x);
  if (between.length === 0) return `M${from.x},${from.bottom} ${bend(from.x, from.bottom, to.x, to.top)} ${head}`;
  const x = between.reduce((at, box) => (Math.abs(box.x - at) < box.reach + 8 ? box.x + box.reach + 8 : at), from.x);
  const [top, bottom] = [from.bottom + 20, to.top - 20];
  return `M${from.x},${from.bottom} ${bend(from.x, from.bottom, x, top)} V${bottom} ${bend(x, bottom, to.x, to.top)} ${head}`;
}
