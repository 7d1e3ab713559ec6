// Acceleration and speed on one time axis. Only what is in view is drawn, so every zoom is quick.

import { createElement, getElement } from "./dom.js";

const ZOOM_SPANS_S = [30, 3, 0.5];
const MAX_POINTS = 1500;
const MAX_MARKED_POINTS = 130;
const PLOT_OPTIONS = { displayModeBar: false, scrollZoom: true, doubleClick: false, showTips: false };

// The library is large, so it loads in parallel with the queue.
const libraryLoaded = new Promise((onload) => document.head.append(createElement("script", { src: "/plotly.js", onload })));
let palette, traces, range;

export async function showTraces(eventTraces, scanPalette) {
  [traces, palette] = [eventTraces, scanPalette];
  const notice = !traces.complete ? "Only these five seconds were kept, at 10 Hz." : !traces.speed && "This log has no speed.";
  Object.assign(getElement("chart-notice"), { textContent: notice, hidden: !notice });
  const legendItems = palette.axis_names.map((name, axis) => {
    const item = createElement("span", { hidden: !traces.accel[axis] }, name);
    item.style.setProperty("--colour", palette.axis_colours[axis]);
    return item;
  });
  getElement("legend").replaceChildren(...legendItems);
  await setZoom(traces.complete ? ZOOM_SPANS_S[0] : ZOOM_SPANS_S[1]);
}

export function cycleZoom() {
  if (traces) setZoom(ZOOM_SPANS_S.find((span) => 2 * span < range[1] - range[0]) ?? ZOOM_SPANS_S[0]);
}

function setZoom(span) {
  range = [-span, span];
  return drawChart();
}

async function drawChart() {
  await libraryLoaded;
  const [chart, isNew] = [getElement("chart"), !getElement("chart").layout];
  const lines = traces.accel.flatMap((g, axis) =>
    g ? buildLine(traces.time, g, palette.axis_colours[axis], `${palette.axis_names[axis]} %{y:.2f} g`) : [],
  ).reverse();
  const speed = traces.speed && buildLine(traces.speed.time, traces.speed.kmh, palette.ink, "%{y:.0f} km/h");
  if (speed) Object.assign(speed, { yaxis: "y2", mode: "lines", fill: "tozeroy", fillcolor: `${palette.accent}14` });
  await Plotly.react(chart, speed ? [...lines, speed] : lines, buildLayout(lines, speed), PLOT_OPTIONS);
  for (const button of getElement("zooms").querySelectorAll("button")) {
    button.ariaPressed = range[0] === -button.dataset.span && range[1] === +button.dataset.span;
  }
  if (isNew) bindChartEvents(chart);
}

function bindChartEvents(chart) {
  chart.on("plotly_relayout", (change) => {
    if (!("xaxis.range[0]" in change || "xaxis.range[1]" in change)) return;
    range = [...chart.layout.xaxis.range];
    drawChart();
  });
  chart.on("plotly_doubleclick", () => setZoom(ZOOM_SPANS_S[0]));
  const isResized = () => chart.clientWidth !== chart.layout.width || chart.clientHeight !== chart.layout.height;
  new ResizeObserver(() => chart.clientWidth && isResized() && drawChart()).observe(chart);
}

function buildLine(time, values, color, label) {
  // The line runs on to the first sample beyond each edge.
  const first = Math.max(time.findLastIndex((second) => second !== null && second < range[0]), 0);
  const last = time.findIndex((second) => second !== null && second > range[1]) + 1 || time.length;
  const rows = decimateRows(values, first, last);
  return {
    x: rows.map((row) => time[row]),
    y: rows.map((row) => values[row]),
    mode: last - first <= MAX_MARKED_POINTS ? "lines+markers" : "lines",
    line: { color, width: 1.4 },
    marker: { size: 4.5 },
    hovertemplate: `${label}<extra></extra>`,
  };
}

/** Min-max decimation: the row of the minimum, of the maximum and of any gap in each bucket. */
function decimateRows(values, first, last) {
  const [rows, step] = [[], Math.ceil((last - first) / MAX_POINTS) * 2];
  for (let start = first; start < last; start += step) {
    let [low, high, gap] = [start, start, start];
    for (let row = start; row < Math.min(start + step, last); row++) {
      if (values[row] === null) gap = row;
      else if (values[row] < values[low]) low = row;
      else if (values[row] >= values[high]) high = row;
    }
    rows.push(...new Set([low, high, gap].sort((a, b) => a - b)));
  }
  return rows;
}

function buildLayout(lines, speed) {
  const buildAxis = (text, options) => ({
    title: { text, standoff: 8 },
    gridcolor: "#e9ecf1",
    zerolinecolor: palette.rule,
    ...options,
  });
  const g = lines.flatMap((line) => line.y);
  const [low, high] = [Math.min(-0.2, ...g), Math.max(0.2, ...g)];
  const padding = 0.06 * (high - low);
  const maxSpeed = speed && 1.12 * Math.max(10, ...traces.speed.kmh);
  return {
    width: getElement("chart").clientWidth,
    height: getElement("chart").clientHeight,
    margin: { l: 62, r: 14, t: 6, b: 42 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: palette.muted },
    showlegend: false,
    hovermode: "x unified",
    hoversubplots: "axis",
    xaxis: buildAxis("Time from the peak (s)", {
      range: [...range],
      minallowed: -ZOOM_SPANS_S[0],
      maxallowed: ZOOM_SPANS_S[0],
      anchor: speed ? "y2" : "y",
      unifiedhovertitle: { text: "%{x:.4~f} s" },
      zerolinecolor: palette.normal,
    }),
    yaxis: buildAxis("Acceleration (g)", { range: [low - padding, high + padding], domain: [speed ? 0.36 : 0, 1], fixedrange: true }),
    ...(speed && { yaxis2: buildAxis("Speed<br>(km/h)", { range: [0, maxSpeed], domain: [0, 0.31], fixedrange: true }) }),
  };
}

for (const button of getElement("zooms").querySelectorAll("button")) {
  button.addEventListener("click", () => setZoom(Number(button.dataset.span)));
}
