// The run page: fetches the timeline and ties video, plots, map and events to one player.

import { drawMap } from "./map.js";
import { Player } from "./player.js";
import { add, drawPlots } from "./plots.js";
import { clockText, joined } from "./traces.js";

const SKIP_S = 5;
const element = (id) => document.getElementById(id);

function connectTransport(player) {
  const [play, scrubber] = [element("play"), element("scrubber")];
  scrubber.max = player.duration;
  play.addEventListener("click", () => player.toggle());
  scrubber.addEventListener("input", () => player.seek(scrubber.valueAsNumber));
  element("rate").addEventListener("change", ({ target }) => (player.rate = Number(target.value)));
  player.addEventListener("change", () => {
    scrubber.value = player.time;
    element("clock").textContent = `${clockText(player.time, 1)} / ${clockText(player.duration)}`;
    play.classList.toggle("playing", player.playing);
    play.ariaLabel = player.playing ? "Pause" : "Play";
  });
  document.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey || event.target.closest("select, #map")) return;
    if (event.key === " " && !event.target.closest("button")) player.toggle();
    else if (event.key === "ArrowLeft") player.seek(player.time - SKIP_S);
    else if (event.key === "ArrowRight") player.seek(player.time + SKIP_S);
    else return;
    event.preventDefault();
  });
}

function connectCameras(player, clips) {
  const choice = element("camera");
  choice.append(...[...clips.keys()].map((name) => new Option(name, name, false, name === "front")));
  choice.hidden = clips.size < 2;
  const show = () => (player.clips = clips.get(choice.value) ?? []);
  choice.addEventListener("change", show);
  show();
}

function listEvents(player, { times, columns: [kinds, texts] }) {
  times.forEach((time, row) => {
    const button = add(add(element("events").querySelector("ol"), "li"), "button");
    add(button, "span", "clock", clockText(time));
    add(button, "span", "badge", kinds[row]);
    add(button, "span", "", texts[row]);
    button.addEventListener("click", () => player.seek(time));
  });
}

function draw(timeline) {
  const traces = new Map(Object.entries(timeline.traces).map(([stream, pieces]) => [stream, joined(pieces)]));
  const player = new Player(element("screen"), element("notice"), timeline.duration_s);
  connectTransport(player);
  element("no-signals").hidden = drawPlots(element("plots"), traces, timeline.steering_unit, player) > 0;
  element(traces.has("gps") ? "map" : "no-track").hidden = false;
  if (traces.has("gps")) drawMap(element("map"), traces.get("gps"), element("run").dataset.tiles, player);
  element("events").hidden = !traces.has("events");
  if (traces.has("events")) listEvents(player, traces.get("events"));
  // Last, because it moves the cursor for the first time.
  connectCameras(player, new Map(Object.entries(timeline.clips)));
}

try {
  draw(await (await fetch(element("run").dataset.timeline)).json());
  element("run").ariaBusy = "false";
} catch (error) {
  element("notice").textContent = "The run could not be loaded. Reload the page to try again.";
  throw error;
}
