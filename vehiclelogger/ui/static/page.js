// Keeps the page up to date while somebody looks at it, and passes the driver's taps on.

import { showStandings, showSteering } from "./driving.js";
import * as logger from "./logger.js";
import { connectRoute, refreshRoute } from "./route.js";
import { byId, showInvitation, showPairing, showPicture, showStatus, showUnreachable, size, toast } from "./view.js";

const STATUS_MS = 700;
const PICTURE_MS = 120;
const STEERING_MS = 100;
const STANDINGS_MS = 2000;
// Without it, a tap that bounces on a rough road would undo itself.
const SWITCH_REST_MS = 600;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

const armingKey = () => sessionStorage.getItem("arming") ?? "";
const wantsAttention = () => !byId("attention").hidden && byId("attention").ariaPressed === "true";

let status = null;
let newest = 0;

async function refresh() {
  const mine = ++newest;
  try {
    const answer = await logger.status();
    if (mine === newest) showStatus((status = answer));
  } catch (error) {
    if (mine !== newest) return;
    if (error.status === 401) showPairing();
    else showUnreachable(status, error instanceof logger.Refusal ? error.message : null);
  }
}

async function refreshPicture() {
  if (byId("dashboard").hidden || byId("preview").hidden) return;
  const camera = byId("camera").value;
  // A camera that has failed must not go on showing its last picture.
  const problem = status.sensors[`camera/${camera}`];
  const overlay = !problem && wantsAttention() ? await logger.picture("attention").catch(endAttention) : null;
  showPicture(problem ? null : (overlay ?? (await logger.picture("preview", camera).catch(() => null))), problem);
}

function endAttention(error) {
  if (error instanceof logger.Refusal) toast(error.message, "bad");
  byId("attention").ariaPressed = "false";
  return null;
}

async function refreshSteering() {
  // What cannot be asked is not shown: an old "is steering" would be worse than none.
  showSteering(status?.run && !byId("dashboard").hidden ? await logger.steering(armingKey()).catch(() => null) : null);
}

async function refreshStandings() {
  if (!byId("dashboard").hidden) showStandings(await logger.models().catch(() => []), Boolean(status.run));
}

async function repeat(work, intervalMs) {
  for (;;) {
    if (!document.hidden) await work();
    await sleep(intervalMs);
  }
}

/** Do something, and tell the driver if it was not done. */
async function attempt(action, body, onSuccess = () => {}) {
  try {
    onSuccess(await logger.act(action, body));
  } catch (error) {
    toast(error instanceof logger.Refusal ? error.message : "The logger did not answer.", "bad");
  }
  await refresh();
  await refreshStandings();
}

function mark(tag) {
  attempt("mark", { tag }, () => toast(tag ? `Marked: ${tag}` : "Marked", "good"));
}

function onSubmit(id, handle) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    handle();
    event.target.reset();
  });
}

byId("switch").addEventListener("click", async () => {
  byId("switch").disabled = true;
  await Promise.all([status.run ? attempt("stop") : attempt("start", { driver: byId("driver").value }), sleep(SWITCH_REST_MS)]);
  byId("switch").disabled = false;
});
byId("driver").addEventListener("change", ({ target }) => attempt("driver", { driver: target.value }));
for (const button of byId("tags").children) button.addEventListener("click", () => mark(button.value));
onSubmit("marking", () => mark(byId("tag").value));
onSubmit("pairing-form", () => attempt("pair", { code: byId("code").value }));
onSubmit("unlocking", () => attempt("unlock", { code: byId("arming-code").value }, ({ key }) => sessionStorage.setItem("arming", key)));
byId("arm").addEventListener("click", () => attempt("arm", { key: armingKey() }));
byId("disarm").addEventListener("click", () => attempt("disarm"));
byId("attention").addEventListener("click", ({ target }) => (target.ariaPressed = String(target.ariaPressed !== "true")));
byId("standings").addEventListener("click", ({ target }) => {
  if (target.ariaPressed === "false") attempt("choose", { version: Number(target.value) });
});
byId("metered").lastChild.addEventListener("click", () => attempt("video", { allowed: !status.video_allowed_anyway }));
byId("invitation").lastChild.addEventListener("click", () => attempt("code", {}, showInvitation));
byId("privacy").lastChild.addEventListener("click", () => {
  if (confirm(`Delete ${size(status.withheld_bytes)} from privacy zones for good? There is no other copy.`)) attempt("purge");
});
connectRoute(attempt);

repeat(refresh, STATUS_MS);
repeat(refreshPicture, PICTURE_MS);
repeat(refreshSteering, STEERING_MS);
repeat(refreshStandings, STANDINGS_MS);
repeat(refreshRoute, STANDINGS_MS);
