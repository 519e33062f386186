// Where each driver, human or model, is heading. A path is points on the ground: [metres ahead, metres to the left].

import { valueAt } from "./traces.js";
import { candidatesAt } from "./waypoints.js";

const AHEAD_S = 2.5;
const [SHORTEST_M, LONGEST_M, UNKNOWN_SPEED_M] = [12, 60, 25];
const POINTS = 40;

/** Every path to draw at `time`, as {name, points}, and with `waypoints` and a `probability` where a model planned it.
 * All paths come from here, whatever then draws them. */
export function pathsAt(time, page, car) {
  const { signals, overlay } = page;
  const value = (name) => valueAt(signals.trace(name), time);
  const speed = value("speed");
  const length = speed === null ? UNKNOWN_SPEED_M : Math.min(Math.max(speed * AHEAD_S, SHORTEST_M), LONGEST_M);
  const outputs = overlay?.model ? overlay.outputsAt(time) : { steering: value("shadow/steering") };
  const planned = candidatesAt(time, page).map((candidate) => ({ ...candidate, points: through(candidate.waypoints) }));
  const steered = { name: overlay?.model ? "model" : "shadow", points: arc(outputs?.steering ?? null, length, car) };
  const driven = { name: "driver", points: arc(value("steering"), length, car) };
  return [driven, ...(planned.length ? planned : [steered])].filter(({ points }) => points.length);
}

/** In short steps from the car on, so that the line reaches the picture's edge, and bends as a lens bends it. */
function through(waypoints) {
  const steps = Math.ceil(POINTS / waypoints.length);
  return waypoints.flatMap((to, index) => {
    const from = waypoints[index - 1] ?? [0, 0];
    return Array.from({ length: steps }, (_, step) => from.map((start, axis) => start + ((to[axis] - start) * (step + 1)) / steps));
  });
}

/** Where the car goes if the steering stays as it is, for a quarter of a circle at most. */
function arc(steering, length, { straight, steering_ratio: ratio, wheelbase_m: wheelbase }) {
  if (steering === null) return [];
  const curvature = Math.tan((steering - straight) / ratio) / wheelbase || 1e-9;
  const step = Math.min(length, Math.PI / 2 / Math.abs(curvature)) / POINTS;
  return Array.from({ length: POINTS + 1 }, (_, index) => {
    const turn = curvature * step * index;
    return [Math.sin(turn) / curvature, (1 - Math.cos(turn)) / curvature];
  });
}
