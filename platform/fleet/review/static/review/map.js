import { GAP_S, valuesAt } from "./traces.js";

export function drawMap(container, trace, tileUrl, player) {
  const { times, columns: [latitudes, longitudes] } = trace;
  const points = times.map((_, row) => L.latLng(latitudes[row], longitudes[row]));
  const stretches = [];
  points.forEach((point, row) => (times[row] - times[row - 1] <= GAP_S ? stretches.at(-1).push(point) : stretches.push([point])));

  const map = L.map(container, { attributionControl: false, scrollWheelZoom: false, maxZoom: 19, zoomSnap: tileUrl ? 1 : 0.25 });
  if (tileUrl) L.tileLayer(tileUrl, { maxZoom: 19, referrerPolicy: "origin" }).addTo(map);
  L.control.scale({ imperial: false }).addTo(map);
  map.fitBounds(L.latLngBounds(points), { padding: [32, 32] });
  L.polyline(stretches, { className: "track", weight: 4, interactive: false }).addTo(map);
  const car = L.circleMarker(points[0], { className: "car", radius: 7, weight: 2.5, fillOpacity: 1, interactive: false });

  map.on("click", ({ latlng }) => {
    const distances = points.map((point) => point.distanceTo(latlng));
    player.seek(times[distances.reduce((best, distance, row) => (distance < distances[best] ? row : best), 0)]);
  });
  player.addEventListener("change", () => {
    const place = valuesAt(trace, player.time);
    if (place) car.setLatLng(place).addTo(map);
    else car.remove();
  });
}
