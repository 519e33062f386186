// Tags, exclusions and notes: their list, their lane on the strip, and the form that adds them.

import { api } from "../fleet/api.js";
import { add, complain, element } from "./dom.js";
import { mark } from "./events.js";
import { spanText } from "./formats.js";
import { shortcut } from "./keys.js";
import { everyItem } from "./lists.js";

const KINDS = {
  tag: { label: "Tag", tone: "info", prompt: "Such as rain or roundabout" },
  exclusion: { label: "Excluded", tone: "bad", prompt: "Why it should not train (optional)" },
  note: { label: "Note", tone: "", prompt: "What the next person should know" },
};

export async function connectAnnotations(page) {
  const path = `runs/${page.runId}/annotations`;
  const form = element("annotate");

  async function refresh() {
    const items = await everyItem(path);
    for (const id of ["annotation-list", "annotation-lane"]) element(id).replaceChildren();
    for (const each of items) show(each, page, form && (() => api("DELETE", `${path}/${each.id}`).catch(complain).then(refresh)));
    element("no-annotations").hidden = items.length > 0;
  }

  if (form) connectForm(form, page, (annotation) => api("POST", path, annotation).then(refresh));
  await refresh();
}

function show({ kind, text, start_s: from, end_s: to, by }, { player, view }, remove) {
  const { label, tone } = KINDS[kind];
  const row = add(element("annotation-list"), "li");
  const button = add(row, "button", "entry");
  const words = add(button, "span");
  words.append(add(words, "span", `badge ${tone}`, label), ` ${text}`);
  add(words, "span", "muted small about", [from === null ? "Whole run" : spanText({ from, to }), by].filter(Boolean).join(" · "));
  button.addEventListener("click", () => {
    view.select(from ?? 0, to ?? 0);
    player.seek(from ?? player.from);
  });
  if (remove) Object.assign(add(row, "button", "remove", "×"), { ariaLabel: `Remove ${kind} ${text}`, onclick: remove });
  if (from !== null || kind === "exclusion") {
    mark(element("annotation-lane"), { from: from ?? player.from, to: to ?? player.to }, tone, `${label}: ${text}`, player);
  }
}

function connectForm(form, { player, view }, save) {
  const { kind, text, scope } = form.elements;
  const option = (value) => scope.querySelector(`[value=${value}]`);

  function offerScopes() {
    const isNote = kind.value === "note";
    option("selection").disabled = !view.selection;
    option("selection").textContent = view.selection ? spanText(view.selection) : "A selected range";
    option("moment").disabled = !isNote;
    scope.value = view.selection ? "selection" : isNote ? "moment" : "run";
    text.placeholder = KINDS[kind.value].prompt;
    text.required = kind.value !== "exclusion";
    text.setAttribute("list", kind.value === "tag" ? "known-tags" : "");
  }

  view.addEventListener("select", offerScopes);
  for (const radio of kind) radio.addEventListener("change", offerScopes);
  offerScopes();
  shortcut("Reviewing", ["t", "e", "n"], "Tag, exclude or write a note", (index) => {
    kind[index].checked = true;
    offerScopes();
    text.focus();
  });
  // Otherwise "this moment" would move on while the note is typed.
  text.addEventListener("focus", () => player.playing && player.pause());
  text.addEventListener("keydown", ({ key }) => key === "Escape" && text.blur());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const span = { selection: view.selection, moment: { from: player.time, to: player.time } }[scope.value];
    try {
      await save({ kind: kind.value, text: text.value, start_s: span?.from, end_s: span?.to });
      text.value = "";
      text.blur();
    } catch (error) {
      complain(error);
    }
  });
}
