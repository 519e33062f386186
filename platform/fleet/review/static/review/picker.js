// Finding a stream or a DBC signal to plot. The choice is remembered for the next run of the same rig.

import { add, complain, element } from "./dom.js";
import { shortcut } from "./keys.js";
import { everyItem } from "./lists.js";

const SHOWN = 60;
const MAX_PICKED = 24;

export async function connectPicker({ runId, plots, signals }, linkedNames) {
  const [dialog, search, results] = [element("picker"), element("search"), element("found")];
  const memory = `fleetloop.signals.${element("run").dataset.rig}`;
  let catalogue = null;
  const load = async () => (catalogue ??= await everyItem(`runs/${runId}/signals`));

  function list() {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = (catalogue ?? []).filter(({ name, comment }) => words.every((word) => `${name} ${comment}`.toLowerCase().includes(word)));
    results.replaceChildren();
    found.slice(0, SHOWN).forEach(offer);
    element("found-count").textContent = catalogue ? countText(found.length, catalogue.length) : "Loading…";
  }

  function offer(signal) {
    const label = add(add(results, "li"), "label");
    const box = Object.assign(add(label, "input"), { type: "checkbox", checked: signals.names.includes(signal.name) });
    box.disabled = box.checked && !plots.picked.has(signal.name);
    add(label, "span", "mono", signal.name);
    add(label, "span", "muted small", [signal.unit, signal.comment].filter(Boolean).join(" · "));
    box.addEventListener("change", () => {
      if (!box.checked) return plots.drop(signal.name);
      if (plots.picked.size < MAX_PICKED) return plots.pick(signal);
      box.checked = false;
      element("found-count").textContent = `At most ${MAX_PICKED} signals can be added. Take one away first.`;
    });
  }

  async function open() {
    dialog.showModal();
    search.select();
    list();
    await load().then(list, (error) => (element("found-count").textContent = error.message));
  }

  element("add-signal").addEventListener("click", open);
  shortcut("Plots", "/", "Plot any signal", open);
  search.addEventListener("input", list);
  search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    results.querySelector("input:not(:checked)")?.click();
    dialog.close();
    event.preventDefault();
  });

  const wanted = (linkedNames.length ? linkedNames : JSON.parse(localStorage.getItem(memory) ?? "[]")).slice(0, MAX_PICKED);
  if (wanted.length) await load().catch(complain);
  for (const name of wanted) catalogue?.filter((signal) => signal.name === name).forEach((signal) => plots.pick(signal));
  plots.addEventListener("pick", () => localStorage.setItem(memory, JSON.stringify([...plots.picked.keys()])));
}

function countText(found, all) {
  if (!all) return "No numeric streams or CAN frames have arrived for this run.";
  if (!found) return "No signal has those words in its name or comment.";
  return found > SHOWN ? `${SHOWN} of ${found} signals. Type more to narrow them down.` : `${found} of ${all} signals`;
}
