// All of the page that can wait for the first frame and the plots.

import { connectAnalyses } from "../analysis/connect.js";
import { connectSimilar } from "../similar/asking.js";
import { connectAnnotations } from "./annotations.js";
import { layAttention } from "./attention.js";
import { complain, element } from "./dom.js";
import { listEvents } from "./events.js";
import { Layers } from "./layers.js";
import { drawMap } from "./map.js";
import { Overlay } from "./overlay.js";
import { connectPicker } from "./picker.js";
import { layPaths } from "./road.js";
import { connectSharing } from "./sharing.js";
import { ShadowPaths, mapWaypoints } from "./waypoints.js";

async function connectPicture(page) {
  if (!page.player.screens.length) return;
  const paths = await layPaths(page);
  if (!element("model")) return;
  page.overlay = new Overlay(page);
  layAttention(page, paths.camera);
  page.overlay.addEventListener("choose", () => paths.show(Boolean(page.overlay.model)));
  element("model").disabled = false;
  if (element("model").value) page.overlay.choose(Number(element("model").value));
}

async function connectWaypoints(page, timeline, track) {
  page.shadowPaths = new ShadowPaths(page.runId, timeline.files);
  page.shadowPaths.addEventListener("change", () => page.layers.draw());
  if (track) {
    const draw = mapWaypoints(page, track);
    for (const source of [page.player, page.signals, page.shadowPaths]) source.addEventListener("change", draw);
    page.overlay?.addEventListener("choose", draw);
    draw();
  }
  if ("shadow/steering" in timeline.overview) await page.shadowPaths.start();
}

export async function connectTools(page, timeline, linkedSignals) {
  page.layers = new Layers(page);
  if (timeline.overview.gps) await import("../vendor/leaflet/leaflet.js");
  const track = drawMap(page, timeline.overview.gps);
  connectSharing(page);
  connectSimilar(page);
  const drawn = connectPicture(page).then(() => connectWaypoints(page, timeline, track));
  const rest = [connectPicker(page, linkedSignals), listEvents(page), connectAnnotations(page), connectAnalyses(page), drawn];
  await Promise.all(rest.map((part) => part.catch(complain)));
}
