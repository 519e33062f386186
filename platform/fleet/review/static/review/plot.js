// One plot, with its readings at the cursor. A click seeks, a drag selects, and Ctrl with the wheel zooms.

import { add, place } from "./dom.js";
import { clockText, numberText } from "./formats.js";
import { between, valueAt } from "./traces.js";

const HEIGHT = 104;
const DRAG_PX = 6;
const TIME_STEPS_S = [0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];
// uPlot's way of joining lines that keeps a gap in one of them open over the others' rows.
const KEEP_GAPS = 2;
const compact = new Intl.NumberFormat("en-GB", { notation: "compact", maximumSignificantDigits: 4, signDisplay: "negative" });

export class Plot {
  #layout;
  #page;
  #lines;
  #chart;
  #playhead;
  #selection;

  /** `removable` gives, for a line's name, the function that takes it away, if it has one. */
  constructor(parent, layout, page, removable) {
    [this.#layout, this.#page] = [{ scale: 1, unit: "", ...layout }, page];
    this.element = add(parent, "section", "plot");
    const header = add(this.element, "header");
    const title = add(header, "h2", "", `${layout.title} `);
    title.title = add(title, "span", "muted small hint", layout.hint).textContent;
    this.#lines = layout.lines.map(([name, label, colour]) => {
      const key = add(header, "span", `reading ${colour}`);
      key.dataset.stream = name;
      add(key, "span", "", label);
      const value = add(key, "b");
      if (removable(name)) Object.assign(add(key, "button", "remove", "×"), { ariaLabel: `Remove ${name}`, onclick: removable(name) });
      return { name, key, value };
    });
    this.#chart = new uPlot(this.#options(parent, title.lastChild), [[], ...this.#lines.map(() => [])], this.element);
    this.#selection = add(this.#chart.over, "div", "selected");
    this.#playhead = add(this.#chart.over, "div", "playhead");
    this.#listen(this.#chart.over);
  }

  #options(parent, muted) {
    const { range, discrete } = this.#layout;
    const { view } = this.#page;
    // A canvas cannot read the stylesheet's colours, so they are taken from elements that wear them.
    const axis = {
      font: `11px ${getComputedStyle(parent).fontFamily}`,
      stroke: () => getComputedStyle(muted).color,
      grid: { width: 1, stroke: () => getComputedStyle(this.element).borderTopColor },
      ticks: { show: false },
    };
    const yRange = (_, min, max) => {
      const [low, high] = [Math.min(min ?? 0, range?.[0] ?? Infinity), Math.max(max ?? 0, range?.[1] ?? -Infinity)];
      return low === high ? [low - 1, high + 1] : uPlot.rangeNum(low, high, 0.05, true);
    };
    const times = (_, ticks, __, ___, step) => ticks.map((tick) => clockText(tick, step < 0.1 ? 2 : Number(step < 1)));
    return {
      width: parent.clientWidth,
      height: HEIGHT,
      padding: [8, 18, 0, 0],
      legend: { show: false },
      cursor: { show: false },
      select: { show: false },
      scales: { x: { time: false, range: () => [view.from, view.to] }, y: { range: yRange } },
      axes: [
        { ...axis, size: 24, space: 80, incrs: TIME_STEPS_S, values: times },
        { ...axis, size: 56, space: 22, values: (_, ticks) => ticks.map((tick) => compact.format(tick)) },
      ],
      series: [
        {},
        ...this.#lines.map(({ key }) => {
          const colour = () => getComputedStyle(key).color;
          const paths = discrete ? uPlot.paths.stepped({ align: 1 }) : uPlot.paths.linear();
          return { stroke: colour, width: 1.5, paths, points: { size: 4, space: 12, fill: colour } };
        }),
      ],
    };
  }

  #listen(surface) {
    const { player, view } = this.#page;
    const timeOf = ({ clientX }) => view.from + ((clientX - surface.getBoundingClientRect().left) / surface.clientWidth) * view.length;
    let press = null;
    surface.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      press = { x: event.clientX, time: timeOf(event), dragged: false };
      surface.setPointerCapture(event.pointerId);
    });
    surface.addEventListener("pointermove", (event) => {
      if (press && (press.dragged ||= Math.abs(event.clientX - press.x) > DRAG_PX)) view.select(press.time, timeOf(event));
    });
    surface.addEventListener("pointerup", () => press && player.seek(press.dragged ? (view.selection?.from ?? press.time) : press.time));
    surface.addEventListener("lostpointercapture", () => (press = null));
    surface.addEventListener("dblclick", () => view.showAll());
    surface.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      view.zoomBy(Math.exp(Math.min(Math.max(event.deltaY / 100, -0.5), 0.5)), timeOf(event));
    }, { passive: false });
  }

  draw(width) {
    const { signals, view } = this.#page;
    const { scale } = this.#layout;
    const tables = this.#lines.map(({ name }) => {
      const { times, values } = between(signals.trace(name), view);
      return [times, values.map((value) => value && value * scale)];
    });
    if (width !== this.#chart.width) this.#chart.setSize({ width, height: HEIGHT });
    this.#chart.setData(uPlot.join(tables, tables.map(() => [0, KEEP_GAPS])));
    this.showCursor();
  }

  showCursor() {
    const { player: { time }, signals, view } = this.#page;
    const { scale, decimals, unit, choices, discrete } = this.#layout;
    place(this.#playhead, { from: time, to: time }, view);
    place(this.#selection, view.selection, view);
    for (const { name, value } of this.#lines) {
      const trace = signals.trace(name);
      const number = valueAt(trace, time, { discrete });
      // A DBC describes many a message that this car never sends.
      const nothing = trace.times.length || signals.loading ? "–" : "not in this run";
      value.textContent = number === null ? nothing : (choices?.[number] ?? numberText(number * scale, decimals) + unit);
      value.classList.toggle("rough", !signals.isExact(name, time));
    }
  }

  destroy() {
    this.#chart.destroy();
    this.element.remove();
  }
}
