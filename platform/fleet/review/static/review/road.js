// The layer that lays paths on the road in the forward camera's picture.

import { api } from "../fleet/api.js";
import { pathsAt } from "./paths.js";
import { opacityOf } from "./waypoints.js";

// The plots' colours of the dark scheme, since a picture has no scheme.
const STYLES = {
  driver: { colour: "#7ea6ff", width_m: 1.7 },
  shadow: { colour: "#f0b65a", width_m: 0.5 },
  model: { colour: "#ff7ad9", width_m: 0.5 },
};
const NEAREST_M = 0.5;
const WAYPOINT_M = 0.3;

/** The pixel, in OpenCV's camera model, of a point on the ground; null if the lens cannot say. */
export function project([ahead, left], { car_to_camera: rotation, height_m: height, lens }) {
  const [across, down, depth] = rotation.map((row) => row[0] * ahead + row[1] * left - row[2] * height);
  const [x, y] = [across / depth, down / depth];
  const r2 = x * x + y * y;
  // The polynomial was fitted inside the picture. Far beyond its corners it folds back into it.
  const corner = (lens.width / 2 / lens.fx) ** 2 + (lens.height / 2 / lens.fy) ** 2;
  if (depth < NEAREST_M || (lens.distortion.length && r2 > 2 * corner)) return null;
  const [k1 = 0, k2 = 0, p1 = 0, p2 = 0, k3 = 0, k4 = 0, k5 = 0, k6 = 0] = lens.distortion;
  const scale = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)));
  const seenX = x * scale + 2 * p1 * x * y + p2 * (r2 + 2 * x * x);
  const seenY = y * scale + 2 * p2 * x * y + p1 * (r2 + 2 * y * y);
  return [seenX * lens.fx + lens.cx + 0.5, seenY * lens.fy + lens.cy + 0.5];
}

function drawRibbon(context, points, { colour, width_m: width }, perspective) {
  const edge = (side) =>
    points.flatMap(([ahead, left], index) => {
      const [before, after] = [points[index - 1] ?? points[index], points[index + 1] ?? points[index]];
      const heading = Math.atan2(after[1] - before[1], after[0] - before[0]);
      const pixel = project([ahead - side * Math.sin(heading), left + side * Math.cos(heading)], perspective);
      return pixel ? [pixel] : [];
    });
  context.beginPath();
  for (const pixel of [...edge(width / 2), ...edge(-width / 2).reverse()]) context.lineTo(...pixel);
  Object.assign(context, { fillStyle: `${colour}40`, strokeStyle: colour, lineWidth: perspective.lens.width / 480, lineJoin: "round" });
  context.fill();
  context.stroke();
}

/** Discs on the ground. They draw apart as the model means to go faster, and together where it means to stop. */
function drawWaypoints(context, waypoints, { colour }, perspective) {
  context.fillStyle = colour;
  for (const [ahead, left] of waypoints) {
    const [middle, side] = [left, left + WAYPOINT_M].map((across) => project([ahead, across], perspective));
    if (!middle || !side) continue;
    const radius = Math.abs(side[0] - middle[0]);
    context.beginPath();
    context.ellipse(...middle, radius, radius / 2.5, 0, 0, 2 * Math.PI);
    context.fill();
  }
}

/** Adds the layer, and gives it with the name of its camera. */
export async function layPaths(page) {
  const perspective = await api("GET", `runs/${page.runId}/perspective`);
  const layer = page.layers.add({
    label: perspective.calibrated ? "Paths" : "Paths (sketch)",
    key: "p",
    draw(context, { camera, time }) {
      if (camera.name !== perspective.camera) return;
      for (const { name, points, waypoints = [], probability = 1 } of pathsAt(time, page, perspective)) {
        context.globalAlpha = opacityOf(probability);
        drawRibbon(context, points, STYLES[name], perspective);
        drawWaypoints(context, waypoints, STYLES[name], perspective);
      }
    },
  });
  if (!perspective.calibrated) layer.button.title = "This rig is not calibrated, so the lens and the car's size are assumed.";
  page.signals.addEventListener("change", () => page.layers.draw());
  layer.show(perspective.calibrated && page.signals.names.includes("shadow/steering"));
  return { ...layer, camera: perspective.camera };
}
