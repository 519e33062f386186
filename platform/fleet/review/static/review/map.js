// The track, with the car at the cursor.

import { element } from "./dom.js";
import { joined, part, valueAt } from "./traces.js";

const GAP_S = 2.5;
// The heading is that of a piece of track this long, which a receiver's noise hardly turns.
const HEADING_SPAN_M = 3;

/** Gives {map, carAt(time)}, unless there is no track. */
export function drawMap({ player }, pieces) {
  element(pieces ? "map" : "no-track").hidden = false;
  if (!pieces) return;
  const [latitude, longitude] = [0, 1].map((column) => joined(pieces.map((piece) => part(piece, GAP_S, column))));
  const [stretches, fixes] = [[[]], []];
  latitude.times.forEach((time, row) => {
    if (latitude.values[row] === null) return stretches.push([]);
    const point = L.latLng(latitude.values[row], longitude.values[row]);
    stretches.at(-1).push(point);
    fixes.push({ time, point });
  });

  const { tiles } = element("map").dataset;
  const map = L.map("map", { attributionControl: false, scrollWheelZoom: false, maxZoom: 19, zoomSnap: tiles ? 1 : 0.25 });
  if (tiles) L.tileLayer(tiles, { maxZoom: 19, referrerPolicy: "origin" }).addTo(map);
  L.control.scale({ imperial: false }).addTo(map);
  map.fitBounds(L.latLngBounds(stretches.flat()), { padding: [32, 32] });
  L.polyline(stretches, { className: "track", weight: 4, interactive: false }).addTo(map);
  const car = L.circleMarker(fixes[0].point, { className: "car", radius: 7, weight: 2.5, fillOpacity: 1, interactive: false });

  map.on("click", ({ latlng }) => {
    player.seek(fixes.reduce((best, fix) => (fix.point.distanceTo(latlng) < best.point.distanceTo(latlng) ? fix : best)).time);
  });
  function placeAt(time) {
    const place = [latitude, longitude].map((trace) => valueAt(trace, time, { reach: 1 }));
    return place.includes(null) ? null : L.latLng(place);
  }
  /** {place, heading}, with the heading in radians left of east. Null if the car did not move round that time. */
  function carAt(time) {
    const place = placeAt(time);
    let [from, to] = [place, place];
    for (let reach = 0.25; place && reach < 1000; reach *= 1.5) {
      [from, to] = [placeAt(time - reach) ?? from, placeAt(time + reach) ?? to];
      if (from.distanceTo(to) < HEADING_SPAN_M) continue;
      return { place, heading: Math.atan2(to.lat - from.lat, (to.lng - from.lng) * Math.cos((place.lat * Math.PI) / 180)) };
    }
    return null;
  }
  function follow() {
    const place = placeAt(player.time);
    if (!place) return car.remove();
    car.setLatLng(place).addTo(map);
    if (!map.getBounds().contains(place)) map.panTo(place, { animate: false });
  }
  player.addEventListener("change", follow);
  follow();
  return { map, carAt };
}
