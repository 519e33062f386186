// The paths that a waypoint model offers: read from its outputs, fetched for the model that ran in the car, and drawn
// on the map.

import { api } from "../fleet/api.js";
import { complain } from "./dom.js";
import { everyItem } from "./lists.js";
import { outputsIn } from "./overlay.js";

const SHADOW = "shadow/";
const NAMES_A_REQUEST = 32;
const KEPT_FILES = 3;
const LEAST_PROBABILITY = 0.02;
const METRES_PER_DEGREE = 111_320;

/** As {probability, waypoints}, the likeliest last, so that it is drawn on top. A steering model has none. */
export function candidatesIn(outputs) {
  const aheadMs = Object.keys(outputs ?? {}).flatMap((name) => /^path0_x_(\d+)ms$/.exec(name)?.[1] ?? []).sort((a, b) => a - b);
  const candidates = [];
  for (let path = 0; aheadMs.length && `path${path}_probability` in outputs; path += 1) {
    const waypoints = aheadMs.map((ms) => [outputs[`path${path}_x_${ms}ms`], outputs[`path${path}_y_${ms}ms`]]);
    candidates.push({ probability: outputs[`path${path}_probability`], waypoints });
  }
  return candidates.filter(({ probability }) => probability >= LEAST_PROBABILITY).sort((a, b) => a.probability - b.probability);
}

/** They are dozens of streams, which are never plotted, so only the file at the cursor is read. Sends "change". */
export class ShadowPaths extends EventTarget {
  #names = [];
  #pieces = new Map();
  #runId;
  #files;

  constructor(runId, files) {
    super();
    [this.#runId, this.#files] = [runId, files];
  }

  async start() {
    const signals = await everyItem(`runs/${this.#runId}/signals`);
    this.#names = signals.map(({ name }) => name).filter((name) => /^shadow\/path\d+_/.test(name));
    this.dispatchEvent(new Event("change"));
  }

  /** Null until they have come. */
  outputsAt(time) {
    if (!this.#names.length) return null;
    for (const { id } of this.#files.filter((file) => file.start_s <= time + 1 && file.end_s >= time)) {
      if (!this.#pieces.has(id)) this.#fetch(id).catch(complain);
    }
    return outputsIn([...this.#pieces.values()].filter(Boolean), time);
  }

  async #fetch(id) {
    this.#pieces.set(id, null);
    const streams = {};
    for (let first = 0; first < this.#names.length; first += NAMES_A_REQUEST) {
      const query = new URLSearchParams(this.#names.slice(first, first + NAMES_A_REQUEST).map((name) => ["name", name]));
      Object.assign(streams, await api("GET", `runs/${this.#runId}/samples/${id}?${query}`));
    }
    const outputs = Object.entries(streams).map(([name, { columns }]) => [name.slice(SHADOW.length), columns[0]]);
    for (const old of [...this.#pieces.keys()].filter((each) => each !== id).slice(0, -KEPT_FILES)) this.#pieces.delete(old);
    this.#pieces.set(id, { ...streams[this.#names[0]], outputs: Object.fromEntries(outputs) });
    this.dispatchEvent(new Event("change"));
  }
}

/** The overlaid model's, or else those of the model that ran in the car. */
export function candidatesAt(time, { overlay, shadowPaths }) {
  const candidates = candidatesIn(overlay?.model ? overlay.outputsAt(time) : shadowPaths?.outputsAt(time));
  return candidates.map((candidate) => ({ name: overlay?.model ? "model" : "shadow", ...candidate }));
}

/** Gives the function that draws them afresh. `track` is what `drawMap` gave. */
export function mapWaypoints(page, track) {
  const group = L.layerGroup().addTo(track.map);
  return () => {
    group.clearLayers();
    const candidates = candidatesAt(page.player.time, page);
    const car = candidates.length && track.carAt(page.player.time);
    if (!car) return;
    const [cos, sin] = [Math.cos(car.heading), Math.sin(car.heading)];
    const eastScale = METRES_PER_DEGREE * Math.cos((car.place.lat * Math.PI) / 180);
    const placed = ([ahead, left]) => [car.place.lat + (ahead * sin + left * cos) / METRES_PER_DEGREE, car.place.lng + (ahead * cos - left * sin) / eastScale];
    for (const { name, probability, waypoints } of candidates) {
      const style = { className: `waypoints ${name}`, opacity: opacityOf(probability), interactive: false };
      L.polyline([car.place, ...waypoints.map(placed)], { ...style, weight: 3 }).addTo(group);
      for (const point of waypoints) L.circleMarker(placed(point), { ...style, radius: 1.5, weight: 3, fill: false }).addTo(group);
    }
  };
}

/** Even an unlikely path should be seen. */
export const opacityOf = (probability) => 0.15 + 0.85 * probability;
