// The Overview's charts. Lines differ in their dashes as well as their colour.
(() => {
  const SERIES = {
    cores: [["busy", "#3b82d6", []], ["usable", "#2a9d55", [6, 3]], ["stranded", "#e2711d", [2, 3]]],
    jobs: [["matches", "#2a9d55", []], ["waiting", "#3b82d6", [6, 3]], ["never", "#d8434f", [2, 3]], ["held", "#b8860b", [10, 3, 2, 3]]],
  };
  const root = document.getElementById("charts");
  const charts = new Map();
  const ink = () => getComputedStyle(root).getPropertyValue("--ink-soft");
  const axis = { stroke: ink, grid: { stroke: "#8883", width: 1 }, ticks: { show: false } };
  // Without the pointer on a chart, its legend gives the newest sample.
  const shown = (format) => (chart, value, line) => format(value ?? chart.data[line].at(-1));
  const amount = shown((value) => Math.round(value).toLocaleString("en"));
  const moment = shown((seconds) => uPlot.fmtDate("{MMM} {D}, {h}:{mm}{aa}")(new Date(seconds * 1000)));

  function draw(box, samples) {
    const series = SERIES[box.dataset.chart];
    const data = ["time", ...series.map(([name]) => name)].map((name) => samples.map((sample) => sample[name]));
    if (charts.has(box)) return charts.get(box).setData(data);
    box.replaceChildren();
    const lines = series.map(([label, stroke, dash]) => ({ label, stroke, dash, width: 2, value: amount }));
    const scales = { y: { range: (_, __, most) => [0, Math.max(most, 1) * 1.05] } };
    const size = () => ({ width: box.clientWidth, height: 150 });
    const legend = { markers: { dash: (_, place) => (series[place - 1][2].length ? (series[place - 1][2][0] > 2 ? "dashed" : "dotted") : "solid") } };
    const chart = new uPlot({ ...size(), series: [{ label: "at", value: moment }, ...lines], axes: [axis, axis], scales, legend }, data, box);
    new ResizeObserver(() => chart.setSize(size())).observe(box);
    charts.set(box, chart);
  }

  async function load() {
    // The page's own refresh reports a server that does not answer.
    const reply = await fetch(root.dataset.url).catch(() => null);
    const samples = reply?.ok ? (await reply.json()).samples : [];
    if (samples.length > 1) for (const box of root.querySelectorAll("[data-chart]")) draw(box, samples);
  }
  load();
  setInterval(load, 60_000);
})();
