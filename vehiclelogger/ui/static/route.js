// The driver's choice of a route, from a GPX file.

import * as logger from "./logger.js";
import { byId, setText, size, toast } from "./view.js";

let maxBytes = Infinity;

function show({ name, length_m: length, max_bytes: most }) {
  maxBytes = most;
  setText(byId("route-name"), name ? `Route: ${name}, ${(length / 1000).toFixed(1)} km` : "No route");
  setText(byId("choose-route"), name ? "Change" : "Choose a GPX file");
  byId("clear-route").hidden = !name;
}

export async function refreshRoute() {
  if (!byId("dashboard").hidden) await logger.route().then(show, () => {});
}

export function connectRoute(attempt) {
  byId("choose-route").addEventListener("click", () => byId("route-file").click());
  byId("clear-route").addEventListener("click", () => attempt("route", {}, show));
  byId("route-file").addEventListener("change", async ({ target }) => {
    const [file] = target.files;
    if (!file) return;
    if (file.size > maxBytes) toast(`That file is larger than ${size(maxBytes)}. Split the route into stages.`, "bad");
    else await attempt("route", { name: file.name.slice(0, 200), gpx: await file.text() }, show);
    // The same file, chosen again, must count as a change.
    target.value = "";
  });
}
