// A model of the run's rig beside the driver. A worker runs it a video at a time, from the cursor on.

import { api } from "../fleet/api.js";
import { element } from "./dom.js";
import { MODEL_PREFIX } from "./layouts.js";
import { rowAt } from "./traces.js";

const PLOTTED = ["steering", "throttle", "brake"];
const POLL_MS = 1500;
// The same frame's time comes by two ways, which round differently.
const SAME_FRAME_S = 0.005;
const HELD_S = 0.5;

/** The row of some pieces, each {start_s, offsets_ms, outputs}, that holds at `time`, by name; or null. */
export function outputsIn(pieces, time) {
  for (const { start_s: start, offsets_ms: offsets, outputs } of pieces.toSorted((a, b) => b.start_s - a.start_s)) {
    const row = rowAt(offsets, (time - start + SAME_FRAME_S) * 1000);
    if (time - start - offsets[row] / 1000 < HELD_S) {
      return Object.fromEntries(Object.entries(outputs).map(([name, values]) => [name, values[row]]));
    }
  }
  return null;
}

/** Sends "choose" when the model changes. */
export class Overlay extends EventTarget {
  model = null;
  /** The predictions that have come, by the id of their video. A new map for each choice. */
  #files = new Map();
  #page;

  constructor(page) {
    super();
    this.#page = page;
    element("model").addEventListener("change", ({ target }) => this.choose(Number(target.value) || null));
  }

  /** All of the model's outputs for the frame taken at `time`, by name; null if they have not come. */
  outputsAt(time) {
    return outputsIn([...this.#files.values()], time);
  }

  async choose(model) {
    const { signals, plots } = this.#page;
    const files = (this.#files = new Map());
    this.model = model;
    for (const name of PLOTTED) signals.remove(MODEL_PREFIX + name);
    plots.modelLabel = `Model ${model}`;
    plots.drawSoon();
    this.#say("");
    this.dispatchEvent(new Event("choose"));
    try {
      if (model) await this.#gather(`runs/${this.#page.runId}/models/${model}/predictions`, files);
    } catch (error) {
      if (files === this.#files) this.#say(error.message, "bad");
    }
  }

  /** Ends when all have come, or another model is chosen. */
  async #gather(path, files) {
    for (let retry = true; files === this.#files; retry = false) {
      const { done, waiting, problems } = await api("POST", path, { at_s: this.#page.player.time, retry });
      for (const id of done.filter((each) => !files.has(each))) {
        const prediction = await api("GET", `${path}/${id}`);
        if (files !== this.#files) return;
        files.set(id, prediction);
        for (const name of PLOTTED.filter((each) => each in prediction.outputs)) {
          this.#page.signals.put(MODEL_PREFIX + name, { ...prediction, file_id: id, columns: [prediction.outputs[name]] });
        }
      }
      if (files !== this.#files) return;
      if (!waiting) return this.#say(problems.join(" "), "bad");
      this.#say(`Running the model: ${Math.floor((100 * done.length) / (done.length + waiting))}%`);
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
  }

  #say(text, tone = "") {
    Object.assign(element("model-state"), { textContent: text, className: `note ${tone}` });
  }
}
