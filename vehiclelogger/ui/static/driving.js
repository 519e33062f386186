// The model's steering against the real one, the arming switch, and the choice of model.

import { byId, setText } from "./view.js";

const SHOWN_MS = 10000;
const LONGEST_GAP_MS = 1000;
const LEAST_SPAN = 0.1;

let history = [];

const degrees = (radians) => (radians * 180) / Math.PI;

function reading(value, isNormalised) {
  if (value === null) return "–";
  const amount = isNormalised ? Math.abs(value).toFixed(2) : Math.abs(degrees(value)).toFixed(1);
  const side = Number(amount) === 0 ? "" : value > 0 ? " left" : " right";
  return `${amount}${isNormalised ? "" : "°"}${side}`;
}

function drawTraces(now) {
  const canvas = byId("traces");
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const span = Math.max(LEAST_SPAN, ...history.flatMap(({ model, wheel }) => [model, wheel].map(Math.abs)));
  pen.fillStyle = getComputedStyle(canvas).color;
  pen.fillRect(0, height / 2, width, 1);
  for (const [name, dashes] of [["wheel", []], ["model", [6, 4]]]) {
    Object.assign(pen, { strokeStyle: getComputedStyle(byId(`${name}-angle`)).color, lineWidth: 2.5, lineJoin: "round" });
    pen.setLineDash(dashes);
    pen.beginPath();
    let last = -Infinity;
    for (const sample of history.filter((each) => each[name] !== null)) {
      const place = [width * (1 - (now - sample.time) / SHOWN_MS), (height / 2) * (1 - (0.9 * sample[name]) / span)];
      if (sample.time - last > LONGEST_GAP_MS) pen.moveTo(...place);
      else pen.lineTo(...place);
      last = sample.time;
    }
    pen.stroke();
  }
}

function title({ version, arming }) {
  if (arming?.is_engaged) return arming.is_testing ? "A test is steering" : `Model ${version} is steering`;
  return version ? `You steer; model ${version} watches` : "You steer";
}

function showArming({ version, arming }) {
  const isEngaged = Boolean(arming?.is_engaged);
  const mayArm = Boolean(arming) && !arming.veto && !isEngaged;
  byId("driving").classList.toggle("engaged", isEngaged);
  byId("driving").classList.toggle("armable", Boolean(arming));
  // Two buttons in two places, so that a tap which is meant to disarm can never arm.
  byId("disarm").hidden = !isEngaged;
  byId("arm").hidden = !mayArm || !arming.is_unlocked;
  byId("arm").disabled = Boolean(arming?.objection);
  byId("unlocking").hidden = !mayArm || arming.is_unlocked;
  setText(byId("arm"), `Arm model ${version}`);
  const notes = [arming?.let_go_because && `It let go: ${arming.let_go_because}.`, arming?.veto || (arming?.objection && `Not ready: ${arming.objection}.`)];
  if (!byId("arm").hidden && !arming.objection) notes.push("For closed courses only. Turn the wheel or brake to take over.");
  setText(byId("arming-note"), isEngaged ? "" : notes.filter(Boolean).join(" "));
}

/** `steering` is null while no model runs. */
export function showSteering(steering) {
  byId("driving").hidden = !steering;
  byId("attention").hidden = !steering?.version;
  const now = performance.now();
  history = steering ? [...history.filter(({ time }) => now - time < SHOWN_MS), { time: now, model: steering.model, wheel: steering.wheel }] : [];
  if (!steering) return;
  setText(byId("who"), title(steering));
  for (const name of ["model", "wheel"]) setText(byId(`${name}-angle`), reading(steering[name], steering.is_normalised));
  showArming(steering);
  drawTraces(now);
}

export function showStandings(standings, isRecording) {
  const choices = standings.filter(({ preloaded }) => preloaded);
  const body = byId("standings");
  byId("track-day").hidden = !choices.length;
  byId("choosing-note").hidden = !isRecording;
  while (body.children.length > choices.length) body.lastElementChild.remove();
  choices.forEach((each, index) => {
    const row = body.children[index] ?? body.appendChild(byId("standing").content.firstElementChild.cloneNode(true));
    const tracking = each.tracking_rms_deg === null ? "–" : `${each.tracking_rms_deg.toFixed(1)}°`;
    const steered = each.may_drive || each.steered_m ? `${(each.steered_m / 1000).toFixed(1)} km` : "shadow";
    [steered, String(each.takeovers), tracking].forEach((text, column) => setText(row.children[column + 1], text));
    const button = Object.assign(row.querySelector("button"), { value: each.version, disabled: isRecording && !each.in_use });
    button.setAttribute("aria-pressed", each.in_use);
    setText(button, `v${each.version}`);
  });
}
