// Drawing over the cameras. A module adds a layer, and gets a button that shows and hides it:
//
//   page.layers.add({ label: "Boxes", key: "b", draw(context, { camera, time }) { context.strokeRect(…) } });
//
// The context's units are the camera's pixels, and `time` is when the frame on the screen was taken. A layer is drawn
// whenever the cursor moves; one that waits for data calls `page.layers.draw()` when that has come.

import { add, element } from "./dom.js";
import { shortcut } from "./keys.js";

// A small picture is shown enlarged, and lines over it should still be sharp.
const LEAST_WIDTH_PX = 960;

export class Layers {
  #layers = [];
  #canvases;
  #player;

  constructor({ player }) {
    this.#player = player;
    this.#canvases = player.screens.map((screen) => {
      const { width, height } = screen.camera;
      const scale = Math.ceil(LEAST_WIDTH_PX / width);
      const canvas = Object.assign(add(screen.element, "canvas"), { width: width * scale, height: height * scale, hidden: true });
      return { screen, canvas, scale };
    });
    player.addEventListener("change", () => this.draw());
  }

  /** Gives {button, show(on)}. */
  add({ label, key, draw }) {
    const button = Object.assign(add(element("layers"), "button", "button small toggle", label), { ariaPressed: "false" });
    const show = (on) => {
      button.ariaPressed = String(on);
      this.draw();
    };
    button.addEventListener("click", () => show(button.ariaPressed !== "true"));
    if (key) shortcut("Picture", key, `Show or hide: ${label}`, () => button.hidden || button.click());
    this.#layers.push({ button, draw });
    return { button, show };
  }

  draw() {
    const shown = this.#layers.filter(({ button }) => button.ariaPressed === "true");
    for (const { screen, canvas, scale } of this.#canvases) {
      const time = screen.footage.frameAt(this.#player.time);
      canvas.hidden = time === null || !shown.length;
      if (canvas.hidden) continue;
      const context = canvas.getContext("2d");
      context.clearRect(0, 0, canvas.width, canvas.height);
      for (const { draw } of shown) {
        context.save();
        context.scale(scale, scale);
        draw(context, { camera: screen.camera, time });
        context.restore();
      }
    }
  }
}
