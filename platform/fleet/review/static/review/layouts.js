// Which signals share a plot, and how they are shown. Runs hold SI units; people read these.

export const MODEL_PREFIX = "model:";

/** Each plot shows at least `range`, so that noise looks like noise. A line is [name, label, colour]. */
function familiar(names, steeringUnit, modelLabel) {
  const steering =
    steeringUnit === "rad"
      ? { unit: "°", scale: 180 / Math.PI, decimals: 1, range: [-5, 5], hint: "left is positive" }
      : { decimals: 2, range: [-1, 1], hint: "normalised, left is positive" };
  return [
    {
      title: "Steering", ...steering,
      lines: [
        ["steering", names.includes("control/target") ? "Wheel" : "Driver", "blue"],
        ["shadow/steering", "In the car", "amber"],
        ["beside/steering", "Beside it", "teal"],
        [`${MODEL_PREFIX}steering`, modelLabel, "pink"],
        ["control/target", "Target", "green"],
        ["control/actual", "Actual", "grey"],
        ["control/command", "Command", "red"],
      ],
    },
    { title: "Speed", unit: " km/h", scale: 3.6, decimals: 1, range: [0, 10], lines: [["speed", "Speed", "blue"]] },
    {
      title: "Pedals", unit: "%", scale: 100, decimals: 0, range: [0, 100],
      lines: [
        ["throttle", "Throttle", "green"],
        ["brake", "Brake", "red"],
        [`${MODEL_PREFIX}throttle`, `${modelLabel} throttle`, "pink"],
        [`${MODEL_PREFIX}brake`, `${modelLabel} brake`, "grey"],
        ["control/throttle", "Throttle asked", "teal"],
        ["control/brake", "Brake asked", "amber"],
      ],
    },
    {
      title: "PID terms", decimals: 4,
      lines: [["control/proportional", "P", "blue"], ["control/integral", "I", "amber"], ["control/derivative", "D", "green"]],
    },
    { title: "A model steers", discrete: true, range: [0, 1], choices: { 0: "no", 1: "yes" }, lines: [["control/engaged", "", "pink"]] },
  ];
}

/** The plots for these names. `described` has the API's word on those that were picked; any other gets a plot alone. */
export function layoutsFor(names, described, steeringUnit, modelLabel) {
  const shared = familiar(names, steeringUnit, modelLabel)
    .map((layout) => ({ ...layout, lines: layout.lines.filter(([name]) => names.includes(name)) }))
    .filter(({ lines }) => lines.length);
  const placed = new Set(shared.flatMap(({ lines }) => lines.map(([name]) => name)));
  const alone = [...described.values()]
    .filter(({ name }) => !placed.has(name))
    .map(({ name, unit, comment, choices, discrete }) => ({
      title: name, hint: comment, unit: unit && ` ${unit}`, choices, discrete, lines: [[name, "", "teal"]],
    }));
  return [...shared, ...alone];
}
