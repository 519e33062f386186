// The keyboard. Whatever registers a shortcut is listed in the help.

import { add, element } from "./dom.js";

const SHOWN = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };
const actions = new Map();

/** `keys` is one key or several. `action` gets the place of the pressed one among them, and the event. */
export function shortcut(group, keys, description, action) {
  const section = element("keys").querySelector(`[data-group="${group}"]`);
  const [term] = [add(section.lastElementChild, "dt"), add(section.lastElementChild, "dd", "", description)];
  section.hidden = false;
  [keys].flat().forEach((key, index) => {
    add(term, "kbd", "", SHOWN[key] ?? (key.length > 1 ? key : key.toUpperCase()));
    actions.set(key, (event) => action(index, event));
  });
}

/** Whether the control that has the focus needs this key itself. */
function isTaken({ key, target }) {
  if (target.closest("dialog, textarea, input:not([type=range], [type=radio])")) return true;
  if (key === " ") return Boolean(target.closest("button, select, summary, [type=radio]"));
  return /^(Arrow|Home|End|[-+]$)/.test(key) && Boolean(target.closest("select, #map, [type=radio]"));
}

// After a click with a pointer, the space bar should play, and not press that button again.
document.addEventListener("click", ({ detail, target }) => detail && target.closest(":is(#run, .page-head) button")?.blur());

document.addEventListener("keydown", (event) => {
  const action = actions.get(event.key.length > 1 ? event.key : event.key.toLowerCase());
  // Some keyboards type brackets with AltGr, which comes as Ctrl and Alt.
  const isChord = (event.altKey || event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
  if (!action || isChord || isTaken(event)) return;
  event.preventDefault();
  action(event);
});
