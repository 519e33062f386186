// Taking things away from the page: a link to the moment, and downloads.

import { complain, element, toast } from "./dom.js";
import { spanText } from "./formats.js";
import { shortcut } from "./keys.js";

const seconds = (time) => String(Number(time.toFixed(3)));

function linkTo({ player, view, plots, overlay }) {
  const query = new URLSearchParams({ t: seconds(view.selection?.from ?? player.time) });
  if (view.selection) query.set("until", seconds(view.selection.to));
  if (overlay?.model) query.set("model", overlay.model);
  for (const name of plots.picked.keys()) query.append("signal", name);
  return `${location.origin}${location.pathname}?${query}`;
}

export function connectSharing(page) {
  const copy = () =>
    navigator.clipboard
      .writeText(linkTo(page))
      .then(() => toast(`Copied a link to this ${page.view.selection ? "range" : "moment"}.`), complain);
  element("copy-link").addEventListener("click", copy);
  shortcut("Reviewing", "c", "Copy a link to the moment or the selection", copy);

  const download = () => {
    offerDownloads(page);
    element("downloads").showModal();
  };
  element("download").addEventListener("click", download);
  shortcut("Reviewing", "d", "Download", download);
}

function offerDownloads({ view: { selection }, plots }) {
  const [video, streams] = [element("download-video"), element("download-stream")];
  if (video) {
    for (const [name, time] of [["start_s", selection?.from], ["end_s", selection?.to]]) {
      Object.assign(video.elements[name], { value: time ?? "", disabled: !selection });
    }
    element("download-span").textContent = selection ? `Of the selection, ${spanText(selection)}.` : "Select a range first for less than the whole run.";
  }
  const offered = [...(streams?.options ?? [])].map(({ value }) => value);
  for (const name of plots.picked.keys()) if (!offered.includes(name)) streams?.add(new Option(name, name));
}
