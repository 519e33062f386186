// Plays a few seconds of a run on another page, in a loop. `{% moment %}` makes the figures.

import { api } from "../fleet/api.js";
import { Player } from "./player.js";
import { Screen } from "./screen.js";

async function load(figure) {
  const [from, to] = [Number(figure.dataset.start), Number(figure.dataset.end)];
  const [button, notice] = [figure.querySelector("button"), figure.querySelector(".notice")];
  const footage = await api("GET", `runs/${figure.dataset.run}/footage?start_s=${from}&end_s=${to}`).catch((error) => error);
  const [camera] = footage.cameras ?? [];
  if (!camera?.videos.length) {
    notice.textContent = footage.message ?? "There is no video of this moment.";
    return;
  }
  notice.remove();
  const player = new Player(from, to);
  player.screens = [new Screen(figure.firstElementChild, camera, footage.url_lifetime_s)];
  player.addEventListener("end", () => player.play());
  player.addEventListener("change", () => {
    button.ariaLabel = player.playing ? "Pause" : "Play";
    button.classList.toggle("playing", player.playing);
    figure.querySelector("progress").value = (player.time - from) / (to - from || 1);
  });
  button.addEventListener("click", () => (player.playing ? player.pause() : player.play()));
  button.hidden = false;
  player.seek(from);
}

const observer = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    observer.unobserve(target);
    load(target);
  }
});
for (const figure of document.querySelectorAll("figure.moment")) observer.observe(figure);
