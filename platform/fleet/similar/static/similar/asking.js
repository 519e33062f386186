// "More like this" on the run page: a link that follows the cursor.

import { element } from "../review/dom.js";
import { shortcut } from "../review/keys.js";

export function connectSimilar({ player }) {
  const link = element("more-like-this");
  if (!link) return;
  const follow = () => (link.search = `?t=${player.time.toFixed(3)}`);
  player.addEventListener("change", follow);
  follow();
  link.hidden = false;
  shortcut("Reviewing", "l", "More like this frame", () => link.click());
}
