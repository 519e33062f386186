// The list of runs: its filters, ticking runs to decide on, and its keys.

const filters = document.getElementById("filters");
const toggle = document.getElementById("show-filters");
toggle.addEventListener("click", () => {
  filters.hidden = !filters.hidden;
  toggle.ariaExpanded = !filters.hidden;
});
filters.addEventListener("formdata", ({ formData }) => {
  // The list shows local times, so a day is the viewer's day.
  const dated = formData.get("since") || formData.get("until");
  formData.set("zone", dated ? Intl.DateTimeFormat().resolvedOptions().timeZone : "");
  if (!formData.get("place")) formData.delete("radius_m");
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

const ticks = [...document.querySelectorAll("input[name=run]")];
const all = document.getElementById("tick-all");
let last = null;

function count() {
  const ticked = ticks.filter((tick) => tick.checked).length;
  all.checked = ticked === ticks.length;
  all.indeterminate = ticked > 0 && !all.checked;
  document.getElementById("ticked").textContent = ticked ? `${ticked} ticked` : "";
  for (const button of document.querySelectorAll("#decide button")) button.disabled = !ticked;
}

ticks.forEach((tick, index) =>
  tick.addEventListener("click", (event) => {
    const from = event.shiftKey && last !== null ? last : index;
    for (const each of ticks.slice(Math.min(from, index), Math.max(from, index) + 1)) each.checked = tick.checked;
    last = index;
    count();
  }),
);
all?.addEventListener("change", () => {
  for (const tick of ticks) tick.checked = all.checked;
  count();
});
// Going back restores the ticks.
addEventListener("pageshow", () => all && count());

const links = [...document.querySelectorAll(".run-link")];
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input:not([type=checkbox]), select, dialog")) return;
  const row = links.findIndex((link) => link.closest("tr").contains(event.target));
  const actions = {
    j: () => links[Math.min(row + 1, links.length - 1)]?.focus(),
    k: () => links[Math.max(row - 1, 0)]?.focus(),
    x: () => ticks[row]?.click(),
    "/": () => document.querySelector("input[name=q]").focus(),
  };
  if (!Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  actions[event.key]();
});
