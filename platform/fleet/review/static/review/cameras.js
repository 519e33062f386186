// All cameras side by side. The first is the large one, and leads.

import { add, element, place } from "./dom.js";
import { Screen } from "./screen.js";

export function showCameras({ player }, footage) {
  const container = element("cameras");
  const cameras = footage.cameras.filter(({ videos }) => videos.length);
  if (!cameras.length) return;
  container.replaceChildren();
  container.style.setProperty("--others", Math.max(cameras.length - 1, 1));
  container.classList.toggle("several", cameras.length > 1);
  player.screens = cameras.map((camera) => new Screen(container, camera, footage.url_lifetime_s));

  function lead(first) {
    player.screens = [first, ...player.screens.filter((screen) => screen !== first)];
    for (const screen of player.screens) screen.element.classList.toggle("leading", screen === first);
    showCoverage(player, first.footage);
  }
  for (const screen of cameras.length > 1 ? player.screens : []) {
    const button = add(screen.element, "button", "camera-name", screen.camera.name);
    button.ariaLabel = `Enlarge the camera ${screen.camera.name}`;
    button.addEventListener("click", () => lead(screen));
  }
  lead(player.screens[0]);
}

/** Where on the strip there is video. */
function showCoverage(player, { stretches }) {
  const spans = [];
  for (const { from, to } of stretches) {
    if (spans.at(-1)?.to >= from) spans.at(-1).to = to;
    else spans.push({ from, to });
  }
  element("coverage").replaceChildren();
  for (const span of spans) place(add(element("coverage"), "span"), span, player);
}
