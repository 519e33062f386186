// Puts the logger's status on the page. Whatever comes from the logger goes in as text.

const LOW_DISK_S = 3600;
const TOAST_MS = { good: 2000, bad: 7000 };
const AUTOSTART = { ignition: "A run starts by itself with the ignition.", movement: "A run starts by itself when the car moves." };

export const byId = (id) => document.getElementById(id);

export const size = (bytes) => (bytes >= 1e9 ? `${(bytes / 1e9).toFixed(bytes >= 1e11 ? 0 : 1)} GB` : `${Math.ceil(bytes / 1e6)} MB`);

const files = (count) => `${count} file${count === 1 ? "" : "s"}`;

const duration = (seconds) => (seconds >= 7200 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 60)} min`);

function stopwatch(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const two = (number) => String(number).padStart(2, "0");
  return hours ? `${hours}:${two(minutes)}:${two(rest)}` : `${minutes}:${two(rest)}`;
}

// Screen readers announce every change, and a list that is open closes on one, so only real changes are made.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function setItems(parent, tag, items) {
  while (parent.children.length > items.length) parent.lastChild.remove();
  items.forEach(([text, tone = ""], index) => {
    const child = parent.children[index] ?? parent.appendChild(document.createElement(tag));
    setText(child, text);
    child.className = tone;
  });
}

function setStat(id, value, note, tone = "") {
  const [, first, second] = byId(id).children;
  setText(first, value);
  setText(second, note);
  byId(id).className = tone;
}

function setScreen(name, state, tone = "") {
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== name;
  setText(byId("state"), state);
  byId("state").className = `badge ${tone}`;
}

let toastTimer;

export function toast(text, tone) {
  const element = Object.assign(byId("toast"), { textContent: text, className: tone, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.hidden = true), TOAST_MS[tone]);
}

export function showPairing() {
  setScreen("pairing", "Not paired", "warn");
}

/** `refusal` is what a logger that answers, but cannot say how it stands, gives as the reason. */
export function showUnreachable(last, refusal) {
  setScreen("unreachable", refusal ? "Fault" : "No connection", "bad");
  setText(byId("trouble"), refusal ? "The logger has a fault" : "The logger cannot be reached");
  setText(byId("cure"), refusal ?? "Check that its computer is on, and that this phone is on the car's network.");
  setText(byId("last-heard"), last?.run ? "It was recording when last heard, and may still be." : "");
}

export function showInvitation({ code, address, minutes }) {
  const digits = Object.assign(document.createElement("strong"), { className: "code", textContent: code });
  byId("invitation").firstChild.replaceChildren(digits, `Type it at ${address} within ${minutes} minutes.`);
}

export function showStatus(status) {
  const sensors = Object.entries(status.sensors);
  const faults = sensors.filter(([, problem]) => problem).map(([name, problem]) => `${name}: ${problem}`);
  const problems = [...(status.run ? faults : []), ...status.problems];
  const isSound = !faults.length && !problems.length;
  const state = status.run ? (isSound ? "Recording" : "Recording, with a problem") : isSound ? "Ready" : "Not recording";
  setScreen("dashboard", state, isSound ? (status.run ? "good" : "") : "warn");
  setText(byId("vehicle"), status.vehicle ?? "Fleetloop");
  setItems(byId("problems"), "li", problems.map((problem) => [problem]));
  setItems(byId("sensors"), "li", sensors.map(([name, problem]) => (problem ? [`${name}: ${problem}`, "bad"] : [name, "good"])));
  showCameras(sensors.map(([name]) => name));
  showRun(status);
  showStats(status);
  showChoices(status);
}

function showCameras(sensors) {
  const cameras = sensors.filter((name) => name.startsWith("camera/")).map((name) => [name.slice("camera/".length)]);
  setItems(byId("camera"), "option", cameras);
  byId("camera").hidden = cameras.length < 2;
  byId("preview").hidden = !cameras.length;
}

export function showPicture(bitmap, problem) {
  byId("no-picture").hidden = Boolean(bitmap);
  setText(byId("no-picture"), problem ? "No picture" : "Waiting for a picture");
  if (!bitmap) return;
  const canvas = Object.assign(byId("picture"), { width: bitmap.width, height: bitmap.height });
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
  byId("preview").style.aspectRatio = bitmap.width / bitmap.height;
  bitmap.close();
}

function showRun({ run, driver, start_on: startOn, autostart_held: isHeld }) {
  const name = byId("driver");
  const known = run ? run.driver : driver;
  // Only news replaces what the driver is typing.
  if (name.dataset.known !== known || run) name.value = name.dataset.known = known;
  name.disabled = Boolean(run);
  byId("switch").classList.toggle("bad", Boolean(run));
  setText(byId("switch-label"), run ? "Stop" : "Start recording");
  setText(byId("elapsed"), run ? stopwatch(run.seconds) : "");
  byId("marking").hidden = !run;
  byId("autostart").hidden = Boolean(run) || !AUTOSTART[startOn];
  setText(byId("autostart"), isHeld ? "You stopped the run. None starts by itself until the next trip." : (AUTOSTART[startOn] ?? ""));
}

function showStats(status) {
  const { disk_seconds_left: left, disk_free_bytes: free, pending_files: pending, damaged_files: damaged } = status;
  if (left === null) setStat("disk", size(free), "free", free ? "" : "bad");
  else setStat("disk", duration(left), `left, ${size(free)}`, left < LOW_DISK_S ? "bad" : "");
  const waiting = pending ? size(status.pending_bytes) : "None";
  if (damaged.length) setStat("uploads", waiting, `${damaged.length} damaged`, "bad");
  else if (!status.vehicle) setStat("uploads", waiting, "not enrolled");
  else setStat("uploads", waiting, pending ? `in ${files(pending)}` : "waiting");
  if (status.model_version) setStat("model", `v${status.model_version}`, status.armed ? "armed" : "shadow mode", status.armed ? "warn" : "");
  else setStat("model", "None", "in use");
}

function showChoices(status) {
  const { paused_video_bytes: paused, video_allowed_anyway: isAllowed, withheld_bytes: withheld } = status;
  const [metered, privacy] = [byId("metered"), byId("privacy")];
  metered.hidden = !paused && !isAllowed;
  setText(metered.firstChild, isAllowed ? "The waiting video may go, whatever the link and the budget." : `${size(paused)} of video waits, as ${status.paused_because}.`);
  setText(metered.lastChild, isAllowed ? "Pause" : "Send now");
  privacy.hidden = !withheld && !status.in_privacy_zone;
  privacy.lastChild.hidden = !withheld;
  const inside = status.in_privacy_zone ? "In a privacy zone: video, GPS and raw CAN stay in the car. " : "";
  setText(privacy.firstChild, inside + (withheld ? `${size(withheld)} from privacy zones is kept here.` : ""));
  byId("invitation").hidden = status.page.length < 2 || !["127.0.0.1", "localhost", "[::1]"].includes(location.hostname);
}
