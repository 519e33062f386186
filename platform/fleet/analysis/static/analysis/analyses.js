// The run page's card that shows how far each analyser has got, and starts one.

import { api } from "../fleet/api.js";
import { add, complain, element } from "../review/dom.js";

const POLL_MS = 3000;

function stateOf({ videos, done, outdated, waiting, problems }) {
  if (waiting) return `Analysing: ${done.length} of ${videos} files`;
  if (!done.length) return problems.length ? "Unavailable" : "Not analysed";
  if (outdated) return "From earlier settings";
  return done.length < videos ? `${done.length} of ${videos} files` : "Done";
}

/** Sends "change" when an analyser's progress has, and "new" with the name of each analyser before that. */
export class Analyses extends EventTarget {
  #path;
  #entries = new Map();
  #timer;

  constructor({ runId }) {
    super();
    this.#path = `runs/${runId}/analyses`;
  }

  /** As the API gives it: {videos, done, outdated, waiting, problems}. Undefined until it has come. */
  progress(name) {
    return this.#entries.get(name)?.progress;
  }

  async refresh() {
    const all = await api("GET", this.#path);
    const changed = all.filter((progress) => JSON.stringify(progress) !== JSON.stringify(this.progress(progress.analyser)));
    for (const progress of changed) this.#show(progress);
    clearTimeout(this.#timer);
    if (all.some(({ waiting }) => waiting)) this.#timer = setTimeout(() => this.refresh().catch(complain), POLL_MS);
    if (changed.length) this.dispatchEvent(new Event("change"));
  }

  #show(progress) {
    const entry = this.#entries.get(progress.analyser) ?? this.#add(progress.analyser);
    const { videos, done, outdated, waiting, problems } = (entry.progress = progress);
    entry.state.textContent = stateOf(progress);
    entry.problems.textContent = problems.join(" ");
    entry.button.hidden = !("mayAsk" in element("analyses").dataset) || waiting > 0 || (done.length === videos && !outdated);
  }

  #add(name) {
    const item = add(element("analyses"), "li");
    add(item, "strong", "", name);
    const entry = { state: add(item, "span", "muted small"), button: add(item, "button", "button small", "Analyse") };
    entry.problems = add(item, "p", "muted small");
    entry.button.ariaLabel = `Analyse: ${name}`;
    entry.button.addEventListener("click", () => api("POST", `${this.#path}/${name}`).then(() => this.refresh()).catch(complain));
    this.#entries.set(name, entry);
    this.dispatchEvent(new CustomEvent("new", { detail: name }));
    return entry;
  }
}
