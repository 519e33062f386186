// The run page. Its parts share `page`: {runId, player, view, signals, plots, layers, overlay, shadowPaths}.

import { api } from "../fleet/api.js";
import { connectAnnotations } from "./annotations.js";
import { layAttention } from "./attention.js";
import { showCameras } from "./cameras.js";
import { complain, element } from "./dom.js";
import { listEvents } from "./events.js";
import { shortcut } from "./keys.js";
import { Layers } from "./layers.js";
import { drawMap } from "./map.js";
import { Overlay } from "./overlay.js";
import { connectPicker } from "./picker.js";
import { Player } from "./player.js";
import { Plots } from "./plots.js";
import { layPaths } from "./road.js";
import { connectSharing, linked } from "./sharing.js";
import { Signals } from "./signals.js";
import { connectTransport, connectView } from "./transport.js";
import { View } from "./view.js";
import { ShadowPaths, mapWaypoints } from "./waypoints.js";

// A link to a range shows at least this much around it.
const CONTEXT_S = 15;
const HEAD_START_MS = 500;

function connectPageKeys() {
  // A key that is held down must not decide on one run after another.
  const press = (id) => (_, event) => event.repeat || element(id).click();
  if (element("next")) {
    shortcut("Reviewing", "a", "Accept, and go to the next", press("accept-next"));
    shortcut("Reviewing", "x", "Reject, and go to the next", press("reject-next"));
    shortcut("Reviewing", "s", "Skip to the next", press("next"));
  }
  element("help").addEventListener("click", () => element("keys").showModal());
  shortcut("Reviewing", "?", "This help", press("help"));
}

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

/** The first frame should not have to share the browser and the server with all the rest. */
function firstPicture() {
  return new Promise((resolve) => {
    if (!element("cameras").querySelector(".screen[aria-busy=true]")) resolve();
    element("cameras").addEventListener("seeked", () => requestAnimationFrame(resolve), { capture: true, once: true });
    setTimeout(resolve, HEAD_START_MS);
  });
}

async function open(root) {
  const { run: runId, start, end } = root.dataset;
  const link = linked();
  const player = new Player(Number(start), Number(end));
  const page = { runId, player, view: new View(player) };
  connectTransport(page);
  connectView(page);
  connectPageKeys();
  if (link.until > link.time) {
    page.view.select(link.time, link.until);
    page.view.show({ from: link.time - CONTEXT_S, to: link.until + CONTEXT_S });
  }
  player.seek(link.time ?? player.from);

  // The picture and the plots come first, and neither waits for the other.
  const [, timeline] = await Promise.all([
    api("GET", `runs/${runId}/footage`).then((footage) => {
      showCameras(page, footage);
      player.seek(player.time);
    }),
    api("GET", `runs/${runId}/timeline`).then((timeline) => {
      page.signals = new Signals(runId, timeline, player, page.view);
      page.plots = new Plots(page, timeline.steering_unit);
      page.plots.draw();
      return timeline;
    }),
  ]);
  await firstPicture();
  page.signals.start();
  page.layers = new Layers(page);
  const track = drawMap(page, timeline.overview.gps);
  connectSharing(page);
  const drawn = connectPicture(page).then(() => connectWaypoints(page, timeline, track));
  const rest = [connectPicker(page, link.signals), listEvents(page), connectAnnotations(page), drawn];
  await Promise.all(rest.map((part) => part.catch(complain)));
  root.ariaBusy = "false";
}

open(element("run")).catch((error) => {
  element("failure").hidden = false;
  throw error;
});
