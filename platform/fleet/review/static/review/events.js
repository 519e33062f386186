// What happened in the run: marks on the strip, and a list beside it.

import { add, element, place } from "./dom.js";
import { clockText } from "./formats.js";
import { shortcut } from "./keys.js";
import { everyItem } from "./lists.js";

// So that going back while playing does not stop at the event that has just passed.
const JUST_PASSED_S = 1;

/** Put a span on a lane of the strip. The lists hold the same for a keyboard or a screen reader. */
export function mark(lane, span, className, title, player) {
  const part = Object.assign(add(lane, "span", className), { title, onclick: () => player.seek(span.from) });
  place(part, span, player);
}

export async function listEvents({ runId, player }) {
  const items = await everyItem(`runs/${runId}/events`);
  const list = element("events").querySelector("ol");
  for (const { label, text, tone, start_s: from, end_s: to } of items) {
    const button = add(add(list, "li"), "button", "entry");
    add(button, "span", "clock", from === null ? "All" : clockText(from));
    const words = add(button, "span");
    words.append(add(words, "span", `badge ${tone}`, label), ` ${text}`);
    button.addEventListener("click", () => player.seek(from ?? player.from));
    if (from !== null) mark(element("event-lane"), { from, to }, tone, `${label}: ${text}`, player);
  }
  element("no-events").hidden = items.length > 0;

  const times = items.map(({ start_s: from }) => from).filter((from) => from !== null);
  shortcut("Playing", ["[", "]"], "The event before, or the next", (next) => {
    const before = player.time - (player.playing ? JUST_PASSED_S : 0);
    player.seek((next ? times.find((time) => time > player.time) : times.findLast((time) => time < before)) ?? player.time);
  });
}
