// From what was dropped to an import that the platform has queued.

import { api, csrfToken } from "../fleet/api.js";

const SIDE_BY_SIDE = 3;
const TRIES = 5;

/** The files in a drop, as [path, File], with the contents of its folders. */
export async function droppedFiles(transfer) {
  // The items are gone after the first await.
  const items = [...transfer.items].filter((item) => item.kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const found = await Promise.all(items.map(([entry, file]) => (entry ? filesIn(entry) : [[file.name, file]])));
  return found.flat();
}

async function filesIn(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise(entry.file.bind(entry))]];
  const reader = entry.createReader();
  const found = [];
  for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length; ) {
    found.push(...(await Promise.all(some.map(filesIn))));
  }
  return found.flat();
}

/** `progress` is called with the share that has arrived. */
export async function send(upload, files, progress, signal) {
  const stream = new Blob(files.map(([, file]) => file));
  let next = 0;
  let done = 0;
  async function sendParts() {
    while (next < upload.parts) {
      const number = next++;
      await sendPart(upload, number, stream.slice(number * upload.part_bytes, (number + 1) * upload.part_bytes), signal);
      progress(++done / upload.parts);
    }
  }
  await Promise.all(Array.from({ length: SIDE_BY_SIDE }, sendParts));
  return api("POST", `imports/${upload.id}/conversion`, {});
}

async function sendPart(upload, number, body, signal) {
  const request = { method: "PUT", body, signal, headers: { "Content-Type": "application/octet-stream", "X-CSRFToken": csrfToken } };
  for (let tries = 1; ; tries++) {
    const response = await fetch(`/api/v1/imports/${upload.id}/parts/${number}`, request).catch(() => null);
    if (response?.ok) return;
    signal.throwIfAborted();
    if (response?.status < 500) throw new Error((await response.json()).detail);
    if (tries === TRIES) throw new Error("The platform cannot be reached, or a file has changed. Drop the files again.");
    await new Promise((resume) => setTimeout(resume, 500 * 2 ** tries));
  }
}
