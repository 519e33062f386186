import { GAP_S, clockText, valuesAt } from "./traces.js";

const HEIGHT = 112;
const TIME_STEPS_S = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];

/** Runs hold SI units; people read these. Each plot shows at least `range`, so that noise looks like noise. */
function layouts(steeringUnit) {
  const steering =
    steeringUnit === "rad"
      ? { unit: "°", scale: 180 / Math.PI, decimals: 1, range: [-5, 5], hint: "left is positive" }
      : { unit: "", scale: 1, decimals: 2, range: [-1, 1], hint: "normalised, left is positive" };
  return [
    { title: "Steering", ...steering, lines: [["steering", "Driver", "blue"], ["shadow/steering", "Model", "amber"]] },
    { title: "Speed", unit: " km/h", scale: 3.6, decimals: 1, range: [0, 10], lines: [["speed", "Speed", "blue"]] },
    {
      title: "Pedals", unit: "%", scale: 100, decimals: 0, range: [0, 100],
      lines: [["throttle", "Throttle", "green"], ["brake", "Brake", "red"]],
    },
  ];
}

/** Draws the plots for which the run has a stream, and says how many those are. */
export function drawPlots(container, traces, steeringUnit, player) {
  const plots = [];
  const zoom = (range) => plots.forEach((plot) => plot.setScale("x", range));
  for (const layout of layouts(steeringUnit)) {
    const lines = layout.lines.filter(([stream]) => traces.has(stream));
    if (lines.length) plots.push(drawPlot(container, { ...layout, lines }, traces, player, zoom));
  }
  new ResizeObserver(() => plots.forEach((plot) => plot.setSize({ width: container.clientWidth, height: HEIGHT }))).observe(container);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plots.forEach((plot) => plot.redraw()));
  return plots.length;
}

function drawPlot(container, layout, traces, player, zoom) {
  const section = add(container, "section", "plot");
  const header = add(section, "header");
  add(add(header, "h2", "", `${layout.title} `), "span", "muted small hint", layout.hint);
  const lines = layout.lines.map(([stream, label, colour]) => {
    const key = add(header, "span", `reading ${colour}`);
    key.dataset.stream = stream;
    add(key, "span", "", label);
    return { trace: traces.get(stream), key, value: add(key, "b") };
  });
  const playhead = Object.assign(document.createElement("div"), { className: "playhead" });
  const place = (plot) => {
    const { min, max } = plot.scales.x;
    playhead.hidden = player.time < min || player.time > max;
    playhead.style.left = `${(100 * (player.time - min)) / (max - min)}%`;
  };

  // A canvas cannot read the stylesheet's colours, so they are taken from elements that wear them.
  const axis = {
    font: `11px ${getComputedStyle(container).fontFamily}`,
    stroke: () => getComputedStyle(header.querySelector(".muted")).color,
    grid: { width: 1, stroke: () => getComputedStyle(container).borderTopColor },
    ticks: { show: false },
  };
  const whole = { min: 0, max: player.duration || 1 };
  const plot = new uPlot(
    {
      width: container.clientWidth,
      height: HEIGHT,
      padding: [8, 18, 0, 0],
      legend: { show: false },
      cursor: { x: false, y: false, points: { show: false }, drag: { setScale: false, dist: 8 }, bind: { dblclick: () => null } },
      scales: {
        x: { time: false, ...whole },
        y: { range: (_, min, max) => uPlot.rangeNum(Math.min(min ?? 0, layout.range[0]), Math.max(max ?? 0, layout.range[1]), 0, true) },
      },
      axes: [
        { ...axis, size: 24, space: 70, incrs: TIME_STEPS_S, values: (_, ticks, __, ___, step) => ticks.map((tick) => clockText(tick, step < 1 ? 1 : 0)) },
        { ...axis, size: 52, space: 22 },
      ],
      series: [{}, ...lines.map(({ key }) => ({ stroke: () => getComputedStyle(key).color, width: 1.5, points: { show: false } }))],
      hooks: {
        draw: [place],
        setSelect: [
          (plot) => {
            const { left, width } = plot.select;
            if (width) zoom({ min: plot.posToVal(left, "x"), max: plot.posToVal(left + width, "x") });
            plot.setSelect({ left: 0, width: 0 }, false);
          },
        ],
      },
    },
    uPlot.join(lines.map(({ trace }) => withGaps(trace, layout.scale))),
    section,
  );
  plot.over.append(playhead);
  plot.over.addEventListener("click", (event) => player.seek(plot.posToVal(event.offsetX, "x")));
  plot.over.addEventListener("dblclick", () => zoom(whole));
  player.addEventListener("change", () => {
    place(plot);
    for (const { trace, value } of lines) {
      const values = valuesAt(trace, player.time);
      value.textContent = values ? (values[0] * layout.scale).toFixed(layout.decimals) + layout.unit : "–";
    }
  });
  return plot;
}

function withGaps({ times, columns: [values] }, scale) {
  const [xs, ys] = [[], []];
  times.forEach((time, row) => {
    if (time - times[row - 1] > GAP_S) {
      xs.push(times[row - 1] + 0.001);
      ys.push(null);
    }
    xs.push(time);
    ys.push(values[row] * scale);
  });
  return [xs, ys];
}

export function add(parent, tag, className = "", textContent = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent }));
}
