// The layer that shows where the chosen model looks in the frame at the cursor. It is worked out while paused.

import { complain } from "./dom.js";

const OPACITY = 0.6;

export function layAttention({ runId, player, layers, overlay }, cameraName) {
  // One request at a time, so that stepping through frames leaves no queue of them behind.
  let [known, asking] = [{}, false];

  async function ask(url) {
    [asking, layer.button.ariaBusy] = [true, "true"];
    known = { url };
    try {
      const response = await fetch(url);
      if (!response.ok) throw new Error((await response.json()).detail);
      known.image = await createImageBitmap(await response.blob());
    } catch (error) {
      complain(error);
    }
    [asking, layer.button.ariaBusy] = [false, "false"];
    layers.draw();
  }

  const layer = layers.add({
    label: "Grad-CAM",
    key: "g",
    draw(context, { camera, time }) {
      if (camera.name !== cameraName || player.playing || !overlay.model) return;
      const url = `/api/v1/runs/${runId}/models/${overlay.model}/attention?at_s=${(time + 0.002).toFixed(4)}`;
      context.globalAlpha = OPACITY;
      if (url === known.url && known.image) context.drawImage(known.image, 0, 0, camera.width, camera.height);
      else if (url !== known.url && !asking) ask(url);
    },
  });
  layer.button.title = "Where the model looks in this frame. It shows while the video is paused.";
  layer.button.hidden = true;
  overlay.addEventListener("choose", () => (layer.button.hidden = !overlay.model));
}
