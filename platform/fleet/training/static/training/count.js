// Says how much the selection in the dataset's form would hold, each time that it changes.

import { api } from "../fleet/api.js";
import { spell } from "./spelling.js";

const form = document.getElementById("dataset");
let latest = 0;

async function counted() {
  const given = new FormData(form);
  const lists = ["vehicles", "groups", "with_tags", "without_tags"].map((name) => [name, given.getAll(name)]);
  const days = ["since", "until"].map((name) => [name, given.get(name) || null]);
  const selection = Object.fromEntries([...lists, ...days]);
  const size = await api("POST", "datasets/count", { rig: given.get("rig") ?? form.dataset.rig, selection });
  if (!size.run_count) return "No accepted run fits yet.";
  const runs = size.run_count === 1 ? "1 run fits" : `${size.run_count.toLocaleString("en-GB")} runs fit`;
  return `${runs}: ${spell(size.driving_ns / 1e9)} before any ranges are cut out.`;
}

async function show() {
  const mine = ++latest;
  const text = await counted().catch((error) => error.message);
  // An answer may be overtaken by a later one.
  if (mine === latest) document.getElementById("count").textContent = text;
}

if (form) {
  document.getElementById("selection").addEventListener("change", show);
  show();
}
