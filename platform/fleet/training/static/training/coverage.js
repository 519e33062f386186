// Draws a dataset's coverage: three bar charts and a map.

import { api } from "../fleet/api.js";
import { spell } from "./spelling.js";

const holder = document.getElementById("coverage");
const note = document.getElementById("coverage-note");
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function range({ low, high }) {
  if (low === null) return `under ${high}`;
  return high === null ? `over ${low}` : `${low} to ${high}`;
}

/** `edgeOf` gives the number that stands at a bar's left edge. */
function drawBars(id, bins, { caption, lacking, edgeOf = (bin) => bin.low }) {
  const most = Math.max(...bins.map((bin) => bin.seconds));
  if (!most) return document.getElementById(id).append(element("p", "muted lacking", lacking));
  const bars = bins.map((bin) => {
    const words = `${range(bin)}: ${spell(bin.seconds)}`;
    const bar = element("span", bin.seconds ? "bar" : "", bin.seconds === most ? element("span", "peak", spell(most)) : "");
    bar.style.height = `${(100 * bin.seconds) / most}%`;
    const edge = element("span", "edge", edgeOf(bin) ?? "");
    bar.ariaHidden = edge.ariaHidden = "true";
    return Object.assign(element("li", "", bar, edge, element("span", "visually-hidden", words)), { title: words });
  });
  document.getElementById(id).append(element("ol", "bars", ...bars), element("p", "muted small", caption));
}

function drawMap(cells) {
  const places = document.getElementById("places");
  if (!cells.length) return places.append(element("p", "muted lacking", "No run has GPS."));
  const container = element("div", "map");
  places.append(container, element("p", "muted small", "A larger dot stands for more driving."));
  const map = L.map(container, { attributionControl: false, scrollWheelZoom: false, maxZoom: 16 });
  if (holder.dataset.tiles) L.tileLayer(holder.dataset.tiles, { referrerPolicy: "origin" }).addTo(map);
  L.control.scale({ imperial: false }).addTo(map);
  map.fitBounds(cells.map((cell) => cell.slice(0, 2)), { padding: [20, 20] });
  for (const [latitude, longitude, seconds] of cells) {
    const radius = 2 + 5 * Math.sqrt(seconds / (cells[0][2] || 1));
    L.circleMarker([latitude, longitude], { className: "cell", radius, stroke: false, fillOpacity: 0.65, interactive: false }).addTo(map);
  }
}

try {
  const found = await api("GET", `datasets/${holder.dataset.dataset}/coverage?${new URLSearchParams({ zone })}`);
  // Left is positive, and is drawn on the left.
  drawBars("steering", found.steering.toReversed(), {
    caption: `${found.steering_unit === "degrees" ? "The wheel's angle in degrees" : "Normalised steering"}, with left turns on the left. The outer bars span more.`,
    lacking: "No steering has been counted.",
    edgeOf: (bin) => bin.high && Math.abs(bin.high),
  });
  drawBars("speed", found.speed_kmh, { caption: "In km/h.", lacking: "No run has a speed." });
  drawBars("hours", found.hours, {
    caption: `By the clock in your time zone, ${zone}.${found.undated_s ? ` ${spell(found.undated_s)} of driving has no date.` : ""}`,
    lacking: "No run has a date.",
    edgeOf: (bin) => (bin.low % 3 ? null : bin.low),
  });
  drawMap(found.cells);
  const sample = found.sampled ? `The charts show a random ${found.run_count.toLocaleString("en-GB")} of the runs. ` : "";
  note.textContent = `${sample}Runs count whole here, with any ranges that a version would cut out.`;
} catch (error) {
  note.textContent = `The coverage cannot be shown. ${error.message}`;
}
holder.ariaBusy = "false";
