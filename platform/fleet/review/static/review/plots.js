// The stack of plots: the driving signals, a model's outputs, and whatever has been picked.

import { element } from "./dom.js";
import { layoutsFor } from "./layouts.js";
import { Plot } from "./plot.js";

/** Sends "pick" when a signal is added or taken away. */
export class Plots extends EventTarget {
  /** The API's description of each picked signal, by name. */
  picked = new Map();
  modelLabel = "Model";
  #container = element("plots");
  #plots = [];
  #names = "";
  #frame = 0;
  #page;
  #steeringUnit;

  constructor(page, steeringUnit) {
    super();
    [this.#page, this.#steeringUnit] = [page, steeringUnit];
    const [soon, showCursor] = [() => this.drawSoon(), () => this.#plots.forEach((plot) => plot.showCursor())];
    page.signals.addEventListener("change", soon);
    page.view.addEventListener("zoom", soon);
    page.view.addEventListener("select", showCursor);
    page.player.addEventListener("change", showCursor);
    addEventListener("resize", soon);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", soon);
  }

  pick(signal) {
    if (this.#page.signals.names.includes(signal.name)) return;
    this.picked.set(signal.name, signal);
    this.#page.signals.add(signal.name);
    this.#changed();
  }

  drop(name) {
    this.picked.delete(name);
    this.#page.signals.remove(name);
    this.#changed();
  }

  #changed() {
    this.draw();
    this.dispatchEvent(new Event("pick"));
  }

  drawSoon() {
    this.#frame ||= requestAnimationFrame(() => this.draw());
  }

  draw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    const { names, loading } = this.#page.signals;
    const wanted = JSON.stringify([names, this.modelLabel]);
    if (wanted !== this.#names) this.#rebuild(names);
    this.#names = wanted;
    this.#container.ariaBusy = String(loading);
    for (const plot of this.#plots) plot.draw(this.#container.clientWidth);
  }

  #rebuild(names) {
    const removable = (name) => this.picked.has(name) && (() => this.drop(name));
    const old = this.#plots;
    // The new ones come first, so that the page keeps its height and its scroll position.
    this.#plots = layoutsFor(names, this.picked, this.#steeringUnit, this.modelLabel).map(
      (layout) => new Plot(this.#container, layout, this.#page, removable),
    );
    for (const plot of old) plot.destroy();
    element("no-signals").hidden = this.#plots.length > 0;
  }
}
