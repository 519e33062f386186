// Depth on the run page: over the video, as the distance of each object, and as a point cloud from above.

import { element } from "../review/dom.js";
import { Maps } from "./maps.js";

const OPACITY = 0.6;
const RING_M = 10;

const inWords = (distance, { metric }) => (metric ? `${distance.toFixed(0)} m` : `${distance.toFixed(0)} rel.`);

function drawDistances(context, frame, camera) {
  const size = camera.width / 48;
  Object.assign(context, { font: `600 ${size}px system-ui`, textAlign: "center", textBaseline: "top", lineJoin: "round" });
  Object.assign(context, { fillStyle: "#fff", strokeStyle: "#000", lineWidth: size / 4 });
  for (const { box, distance } of frame.objects) {
    const place = [inWords(distance, frame), (box[0] + box[2]) / 2, Math.min(box[3] + size / 4, camera.height - size)];
    context.strokeText(...place);
    context.fillText(...place);
  }
}

function drawAbove(canvas, frame) {
  const [context, size] = [canvas.getContext("2d"), canvas.width];
  context.reset();
  if (!frame) return;
  context.imageSmoothingEnabled = false;
  context.drawImage(frame.above, 0, 0, size, size);
  context.strokeStyle = getComputedStyle(canvas).color;
  context.fillStyle = getComputedStyle(canvas.parentElement).color;
  context.font = `${size / 28}px system-ui`;
  for (let range = RING_M; range <= frame.side; range += RING_M) {
    const radius = (size * range) / frame.side;
    context.beginPath();
    context.arc(size / 2, size, radius, Math.PI, 0);
    context.stroke();
    context.fillText(inWords(range, frame), size / 2 + 6, size - radius + size / 24);
  }
}

function scaleOf(frame) {
  if (!frame) return "There is no depth at this moment.";
  const scale = frame.metric ? "" : " Its runs had no speed, so distances are only relative.";
  const lens = frame.calibrated ? "" : " The lens is assumed, as it was not calibrated.";
  return `Model-labelled, by model ${frame.model}. Orange stands on the road.${scale}${lens}`;
}

export function connectDepth({ runId, player, layers, analyses, view }) {
  const [card, maps] = [element("depth"), new Maps(runId)];
  const mapFor = (camera, time) => [maps.at(time)].find((frame) => frame?.camera === camera.name);
  const colours = layers.add({
    label: "Depth",
    key: "v",
    draw(context, { camera, time }) {
      const frame = mapFor(camera, time);
      context.globalAlpha = OPACITY;
      if (frame) context.drawImage(frame.coloured, 0, frame.top * camera.height, camera.width, (frame.bottom - frame.top) * camera.height);
    },
  });
  const distances = layers.add({
    label: "Distances",
    key: "m",
    draw(context, { camera, time }) {
      const frame = mapFor(camera, time);
      if (frame) drawDistances(context, frame, camera);
    },
  });
  colours.button.title = "Red is near, and blue is far.";

  function follow() {
    if (card.hidden) return;
    const frames = player.screens.map(({ camera, footage }) => mapFor(camera, footage.frameAt(player.time) ?? player.time));
    const frame = frames.find(Boolean);
    drawAbove(card.querySelector("canvas"), frame);
    element("depth-scale").textContent = scaleOf(frame);
  }

  let known;
  function offer() {
    const [depth, objects] = ["depth", "objects"].map((name) => analyses.progress(name) ?? { done: [] });
    if (known === (known = JSON.stringify([depth.done, depth.outdated, objects.done, objects.outdated]))) return;
    card.hidden = colours.button.hidden = !depth.done.length;
    distances.button.hidden = card.hidden || !objects.done.length;
    maps.forget();
    layers.draw();
    follow();
  }

  view.addEventListener("select", () => {
    const [link, range] = [element("download-points"), view.selection];
    link.search = range ? `start_s=${range.from}&end_s=${range.to}` : "";
    link.textContent = range ? "Download the selection as MCAP" : "Download as MCAP";
  });
  maps.addEventListener("change", () => (layers.draw(), follow()));
  player.addEventListener("change", follow);
  analyses.addEventListener("change", offer);
  offer();
}
