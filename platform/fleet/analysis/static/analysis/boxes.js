// An analyser's boxes over the cameras. A video file's are fetched as the cursor nears it.

import { api } from "../fleet/api.js";
import { complain } from "../review/dom.js";
import { rowAt } from "../review/traces.js";

const COLOURS = { pedestrian: "#ff6fb5", bicycle: "#ff6fb5", motorcycle: "#ffa14a", car: "#4fd1ff", truck: "#8ff06a", bus: "#8ff06a" };
const OTHER_COLOUR = "#ffe14d";
// The same frame's time comes by two ways, which round differently.
const SAME_FRAME_S = 0.005;
const AHEAD_S = 10;
// As shares of the picture's width.
const [LINE, TEXT, NAMED_FROM] = [1 / 400, 1 / 64, 1 / 26];

export class Boxes {
  #page;
  #name;
  #layer;
  /** By the id of their video file; null while on their way. */
  #files = new Map();

  constructor(page, name, key) {
    [this.#page, this.#name] = [page, name];
    const label = name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
    this.#layer = page.layers.add({ label, key, draw: (context, { camera, time }) => draw(context, camera, this.boxesAt(camera.name, time)) });
    this.#layer.button.title = "Model-labelled boxes";
    this.#layer.button.hidden = true;
    page.analyses.addEventListener("change", () => this.#follow());
  }

  /** Each as {label, edges, score, track}, for the frame taken at `time`. None until they have come. */
  boxesAt(cameraName, time) {
    const spans = this.#page.analyses.progress(this.#name)?.spans ?? [];
    const near = spans.filter(({ camera, start_s: start, end_s: end }) => camera === cameraName && start - AHEAD_S < time && time < end + SAME_FRAME_S);
    for (const { file_id: id } of near) if (!this.#files.has(id)) this.#fetch(id);
    const file = this.#files.get(near.findLast(({ start_s: start }) => start - SAME_FRAME_S < time)?.file_id);
    return file?.rows[rowAt(file.offsets_ms, (time - file.start_s + SAME_FRAME_S) * 1000)]?.boxes.filter(({ doubtful }) => !doubtful) ?? [];
  }

  async #fetch(id) {
    const files = this.#files.set(id, null);
    files.set(id, await api("GET", `runs/${this.#page.runId}/analyses/${this.#name}/${id}`).catch(complain));
    this.#page.layers.draw();
  }

  #follow() {
    const [{ button, show }, has] = [this.#layer, Boolean(this.#page.analyses.progress(this.#name)?.has_boxes)];
    // Another file's layer may renumber the tracks of these.
    this.#files = new Map();
    if (button.hidden === has) show(has);
    button.hidden = !has;
    this.#page.layers.draw();
  }
}

function draw(context, { width }, boxes) {
  const height = TEXT * width;
  Object.assign(context, { lineWidth: LINE * width, font: `600 ${height}px system-ui, sans-serif`, textBaseline: "bottom" });
  // The nearest last, so that their names lie on top.
  for (const { label, track, edges: [left, top, right, bottom] } of boxes.toSorted((a, b) => a.edges[3] - b.edges[3])) {
    context.strokeStyle = context.fillStyle = Object.hasOwn(COLOURS, label) ? COLOURS[label] : OTHER_COLOUR;
    context.strokeRect(left, top, right - left, bottom - top);
    if (Math.max(right - left, bottom - top) < NAMED_FROM * width) continue;
    const text = ` ${label.replaceAll("_", " ")}${track ? ` ${track}` : ""} `;
    const length = context.measureText(text).width;
    const [x, y] = [Math.min(left, width - length), Math.max(top, 1.2 * height)];
    context.fillRect(x, y - 1.2 * height, length, 1.2 * height);
    context.fillStyle = "#0a0c10";
    context.fillText(text, x, y);
  }
}
