// Draws a job's metrics against the training step. Losses share the left axis, and the rest the right one.

const HEIGHT = 260;
const SHOWN = 3;
const TONES = ["--accent", "--warn", "--good", "--bad"];
const holder = document.getElementById("plot");
const scaleOf = (name) => (name.endsWith("loss") ? "loss" : "other");
let plot;
let drawn;

// A canvas cannot read light-dark(), so an element resolves it.
function colour(variable) {
  holder.style.outlineColor = `var(${variable})`;
  return getComputedStyle(holder).outlineColor;
}

function draw() {
  const source = document.getElementById("curve").textContent;
  const metrics = Object.entries(JSON.parse(source)).filter(([name]) => name !== "epoch");
  if (source === drawn || !metrics.length) return;
  drawn = source;
  const data = uPlot.join(metrics.map(([, points]) => [points.map(([step]) => step), points.map(([, value]) => value)]));
  const tone = (index) => () => colour(TONES[index % TONES.length]);
  const grid = { stroke: () => colour("--line"), width: 1 };
  const options = {
    width: holder.clientWidth,
    height: HEIGHT,
    scales: { x: { time: false } },
    series: [
      { label: "step", value: (chart, step) => step ?? chart.data[0].at(-1) },
      ...metrics.map(([name], index) => ({
        label: name.replaceAll("_", " "),
        scale: scaleOf(name),
        dash: scaleOf(name) === "loss" ? [] : [6, 4],
        stroke: tone(index),
        width: 2,
        // The others are a click on the legend away, and a redraw keeps that choice.
        show: plot?.series[index + 1]?.show ?? index < SHOWN,
        value: (chart, value, series) => (value ?? chart.data[series].at(-1))?.toPrecision(3) ?? "",
      })),
    ],
    axes: [
      { stroke: () => colour("--muted"), grid, ticks: grid },
      ...["loss", "other"].map((scale, index) => ({
        scale,
        side: index ? 1 : 3,
        size: 60,
        stroke: () => colour("--muted"),
        grid: { ...grid, show: !index },
        ticks: grid,
        values: (_, ticks) => ticks.map((tick) => Number(tick.toPrecision(3))),
      })),
    ],
  };
  plot?.destroy();
  holder.replaceChildren();
  plot = new uPlot(options, data, holder);
}

draw();
document.addEventListener("refreshed", draw);
new ResizeObserver(() => plot?.setSize({ width: holder.clientWidth, height: HEIGHT })).observe(holder);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plot?.redraw());
