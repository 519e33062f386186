// The import dialog, and a row for each of this person's imports.

import { api } from "../fleet/api.js";
import { droppedFiles, send } from "./sending.js";

const POLL_MS = 1000;
const STATES = {
  receiving: ["Sending", "info"],
  queued: ["Waiting", "info"],
  converting: ["Converting", "info"],
  done: ["Imported", "good"],
  failed: ["Failed", "bad"],
};

const dialog = document.getElementById("import");
const form = dialog.querySelector("form");
const panel = document.getElementById("imports");
let chosen = [];
let sending = 0;

class Row {
  stop = new AbortController();

  constructor(upload) {
    this.element = document.getElementById("import-row").content.firstElementChild.cloneNode(true);
    this.find("[data-dismiss]").addEventListener("click", () => this.dismiss());
    this.find("form").addEventListener("submit", (event) => {
      event.preventDefault();
      this.follow(() => api("POST", `imports/${this.upload.id}/conversion`, { options: event.target.options.value }));
    });
    panel.prepend(this.element);
    panel.hidden = false;
    this.show(upload);
  }

  find(selector) {
    return this.element.querySelector(selector);
  }

  show(upload) {
    this.upload = upload;
    const [label, tone] = STATES[upload.state];
    const over = upload.state === "done" || upload.state === "failed";
    this.find("[data-name]").textContent = upload.name;
    Object.assign(this.find("[data-state]"), { textContent: label, className: `badge ${tone}` });
    Object.assign(this.find("[data-report]"), { textContent: upload.report, hidden: !upload.report });
    this.find("[data-dismiss]").textContent = over ? "Dismiss" : "Cancel";
    this.find("progress").hidden = over;
    this.find("progress").removeAttribute("value");
    this.find("form").hidden = upload.state !== "failed" || !this.arrived;
    this.find("form").options.value ||= upload.options ?? "";
    this.find("[data-runs]").replaceChildren(
      ...(upload.run_ids ?? []).map((id, _, all) =>
        Object.assign(document.createElement("a"), { href: `/runs/${id}/`, textContent: all.length > 1 ? id.slice(0, 8) : "Open the run" }),
      ),
    );
  }

  /** Take a step that gives the import's state, and then watch it to its end. */
  async follow(step) {
    try {
      let upload = await step();
      this.arrived = true;
      for (this.show(upload); upload.state === "queued" || upload.state === "converting"; this.show(upload)) {
        await new Promise((resume) => setTimeout(resume, POLL_MS));
        if (this.stop.signal.aborted) return;
        upload = await api("GET", `imports/${upload.id}`);
      }
    } catch (error) {
      this.show({ ...this.upload, state: "failed", report: error.message });
    }
  }

  async dismiss() {
    this.stop.abort();
    if (this.upload.id) await api("DELETE", `imports/${this.upload.id}`);
    this.element.remove();
    panel.hidden = !panel.children.length;
  }
}

function choose(files) {
  chosen = files;
  const tops = [...new Set(files.map(([path]) => path.split("/")[0]))];
  const megabytes = (files.reduce((sum, [, file]) => sum + file.size, 0) / 1e6).toFixed(1);
  const names = tops.slice(0, 5).join(", ") + (tops.length > 5 ? "…" : "");
  document.getElementById("import-chosen").textContent = files.length ? `${names} (${megabytes} MB)` : "Nothing chosen yet.";
  form.querySelector("[value=import]").disabled = !files.length;
  if (!dialog.open) dialog.showModal();
}

function start(files) {
  const row = new Row({ name: files[0][0].split("/")[0], state: "receiving" });
  row.follow(async () => {
    sending++;
    try {
      const named = files.map(([path, file]) => ({ path, size: file.size }));
      row.show(await api("POST", "imports", { files: named, vehicle: form.vehicle.value, options: form.options.value }));
      return await send(row.upload, files, (share) => (row.find("progress").value = share), row.stop.signal);
    } finally {
      sending--;
    }
  });
}

for (const button of document.querySelectorAll("[data-import]")) button.addEventListener("click", () => choose([]));
for (const button of dialog.querySelectorAll("[data-choose]")) {
  const input = document.getElementById(button.dataset.choose);
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    choose([...chosen, ...[...input.files].map((file) => [file.webkitRelativePath || file.name, file])]);
    input.value = "";
  });
}
form.addEventListener("submit", (event) => event.submitter.value && start(chosen));

addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
addEventListener("drop", async (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  choose([...(dialog.open ? chosen : []), ...(await droppedFiles(event.dataTransfer))]);
});
addEventListener("beforeunload", (event) => sending && event.preventDefault());

for (const upload of (await api("GET", "imports")).items.reverse()) {
  // One that is still receiving belongs to another tab, or to one that was closed.
  if (upload.state !== "receiving") new Row(upload).follow(() => upload);
}
