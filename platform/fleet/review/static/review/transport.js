// The buttons and keys that move the cursor, zoom the plots and select a range.

import { element, place } from "./dom.js";
import { clockText, spanText } from "./formats.js";
import { shortcut } from "./keys.js";

const SKIP_S = 5;
const onClick = (id, action) => element(id).addEventListener("click", action);

export function connectTransport({ player, view }) {
  const [play, scrubber, rate] = [element("play"), element("scrubber"), element("rate")];
  function toggle() {
    const { from, to } = view.selection ?? {};
    if (player.playing) return player.pause();
    // A selection plays to its end, and from there again.
    if (player.time === to) player.seek(from);
    player.play(player.time >= from && player.time < to ? to : player.to);
  }
  function changeRate(steps) {
    rate.selectedIndex = Math.min(Math.max(rate.selectedIndex + steps, 0), rate.length - 1);
    player.rate = Number(rate.value);
  }

  Object.assign(scrubber, { min: player.from, max: player.to });
  scrubber.addEventListener("input", () => player.seek(scrubber.valueAsNumber));
  rate.addEventListener("change", () => changeRate(0));
  onClick("play", toggle);
  onClick("step-back", () => player.step(-1));
  onClick("step-on", () => player.step(1));
  shortcut("Playing", " ", "Play or pause", toggle);
  shortcut("Playing", [",", "."], "One frame back or on", (on) => player.step(on ? 1 : -1));
  shortcut("Playing", ["ArrowLeft", "ArrowRight"], "Five seconds back or on", (on) => player.seek(player.time + (on ? SKIP_S : -SKIP_S)));
  shortcut("Playing", ["<", ">"], "Slower or faster", (faster) => changeRate(faster ? 1 : -1));
  changeRate(0);

  player.addEventListener("change", () => {
    scrubber.value = player.time;
    scrubber.ariaValueText = clockText(player.time);
    element("clock").textContent = `${clockText(player.time, 2)} / ${clockText(player.to)}`;
    play.classList.toggle("playing", player.playing);
    play.ariaLabel = player.playing ? "Pause" : "Play";
  });
}

export function connectView({ player, view }) {
  const startHere = () => view.select(player.time, view.selection?.to > player.time ? view.selection.to : player.to);
  const endHere = () => view.select(view.selection?.from < player.time ? view.selection.from : player.from, player.time);
  const zoomBy = (factor) => view.zoomBy(factor, Math.min(Math.max(player.time, view.from), view.to));
  const zoomToSelection = () => view.selection && view.show(view.selection);
  onClick("start-here", startHere);
  onClick("end-here", endHere);
  onClick("zoom-to", zoomToSelection);
  onClick("unselect", () => view.select());
  onClick("zoom-in", () => zoomBy(1 / 3));
  onClick("zoom-out", () => zoomBy(3));
  shortcut("Plots", ["i", "o"], "Start or end the selection here", (end) => (end ? endHere() : startHere()));
  shortcut("Plots", "Escape", "Select nothing", () => view.select());
  shortcut("Plots", "z", "Zoom to the selection", zoomToSelection);
  shortcut("Plots", ["+", "-"], "Zoom in or out", (out) => zoomBy(out ? 3 : 1 / 3));
  shortcut("Plots", "0", "Show the whole run", () => view.showAll());

  view.addEventListener("select", () => {
    element("selection").hidden = !view.selection;
    if (view.selection) element("zoom-to").textContent = spanText(view.selection);
    place(element("strip-selection"), view.selection, player);
  });
  view.addEventListener("zoom", () => place(element("strip-view"), view.isZoomed ? view : null, player));
}
