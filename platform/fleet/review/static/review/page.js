// The run page. Its parts share `page`: {runId, player, view, signals, plots, layers, overlay, shadowPaths}.

import { showCameras } from "./cameras.js";
import { element } from "./dom.js";
import { shortcut } from "./keys.js";
import { Player } from "./player.js";
import { Plots } from "./plots.js";
import { Signals } from "./signals.js";
import { connectTransport, connectView } from "./transport.js";
import { View } from "./view.js";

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

/** What the page's address asks for. A time that is no number is left out. */
function linked() {
  const query = new URLSearchParams(location.search);
  const time = (name) => [parseFloat(query.get(name))].find(Number.isFinite);
  return { time: time("t"), until: time("until"), signals: query.getAll("signal") };
}

/** The page's head has asked for it already, and only a request with no headers of its own gets that answer. */
async function preloaded(id) {
  const response = await fetch(element(id).href);
  if (!response.ok) throw new Error(`${response.url} answered ${response.status}.`);
  return response.json();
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
    preloaded("footage").then((footage) => {
      showCameras(page, footage);
      player.seek(player.time);
    }),
    preloaded("timeline").then((timeline) => {
      page.signals = new Signals(runId, timeline, player, page.view);
      page.plots = new Plots(page, timeline.steering_unit);
      page.plots.draw();
      return timeline;
    }),
  ]);
  await firstPicture();
  page.signals.start();
  const { connectTools } = await import("./tools.js");
  await connectTools(page, timeline, link.signals);
  root.ariaBusy = "false";
}

open(element("run")).catch((error) => {
  element("failure").hidden = false;
  throw error;
});
