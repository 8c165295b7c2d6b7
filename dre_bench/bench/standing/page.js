// Each of ROWS has `scores`, `times` and `designed` for each kind of task, and last for all.
const CONFIG = { responsive: true, displayModeBar: false };
const FONT = { family: "system-ui, sans-serif", size: 13 };
const filter = document.getElementById("kind");

// Plotly reads tags in any text.
const asText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function pointsOf(kind) {
  return ROWS.map((row) => {
    const [score, low, high] = row.scores[kind];
    const mark = row.designed[kind] ? "°" : "";
    const interval = `${score.toFixed(2)} (${low.toFixed(2)} to ${high.toFixed(2)})`;
    const short = row.label.length > 22 ? `${row.label.slice(0, 21)}…` : row.label;
    const hover = `${asText(row.label)}${mark}<br>score ${interval}<br>${row.times[kind].toPrecision(2)} s a fit`;
    return { score, low, high, seconds: row.times[kind], isOwn: row.is_own, name: asText(short) + mark, hover };
  }).sort((a, b) => b.score - a.score);
}

function markers(points) {
  return {
    hovertext: points.map((point) => point.hover),
    hoverinfo: "text",
    marker: {
      size: points.map((point) => (point.isOwn ? 12 : 8)),
      color: points.map((point) => (point.isOwn ? "#D55E00" : "#0072B2")),
      symbol: points.map((point) => (point.isOwn ? "diamond" : "circle")),
      opacity: 1,
    },
  };
}

function drawOrder(points) {
  const places = points.map((_, place) => place);
  const bars = { array: points.map((p) => p.high - p.score), arrayminus: points.map((p) => p.score - p.low) };
  const trace = { ...markers(points), mode: "markers", x: points.map((p) => p.score), y: places };
  Plotly.react("order", [{ ...trace, error_x: { ...bars, color: "#888", thickness: 1, width: 0 } }], {
    font: FONT,
    height: 60 + 21 * points.length,
    margin: { t: 5, r: 10, b: 45 },
    xaxis: { title: { text: "score" }, fixedrange: true },
    yaxis: { tickvals: places, ticktext: points.map((p) => p.name), range: [points.length - 0.5, -0.5],
             automargin: true, zeroline: false, fixedrange: true },
  }, CONFIG);
}

function drawCost(points) {
  const frontier = points.filter((p) => !points.some((other) => other.seconds <= p.seconds && other.score > p.score));
  frontier.sort((a, b) => a.seconds - b.seconds);
  const at = (some) => ({ x: some.map((p) => p.seconds), y: some.map((p) => p.score) });
  const names = points.map((p) => (p.isOwn || frontier.includes(p) ? p.name : ""));
  const sides = points.map((p) => (p.isOwn ? "bottom center" : p === frontier[0] ? "top right" : "top left"));
  Plotly.react("cost", [
    { ...at(frontier), mode: "lines", line: { shape: "hv", color: "#888", width: 1 }, hoverinfo: "skip" },
    { ...at(points), ...markers(points), mode: "markers+text", text: names, textposition: sides, cliponaxis: false },
  ], {
    font: FONT,
    height: 420,
    showlegend: false,
    margin: { t: 20, r: 40, b: 45, l: 50 },
    xaxis: { title: { text: "CPU seconds a fit" }, type: "log", dtick: 1, fixedrange: true },
    yaxis: { title: { text: "score" }, fixedrange: true },
  }, CONFIG);
}

function sortBy(heading, order) {
  const table = heading.closest("table");
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  const compare = (a, b) => {
    const [first, second] = [a, b].map((row) => row.cells[heading.cellIndex]);
    if (heading.cellIndex === 0) return first.textContent.localeCompare(second.textContent);
    const [x, y] = [first, second].map((cell) => (isNaN(cell.dataset.value) ? Number.MAX_VALUE : +cell.dataset.value));
    return x - y;
  };
  const rows = [...table.tBodies[0].rows].sort((a, b) => (order === "ascending" ? compare(a, b) : compare(b, a)));
  table.tBodies[0].append(...rows);
}

function show() {
  const kind = Number(filter.value);
  const isAll = filter.selectedIndex === 0;
  drawOrder(pointsOf(kind));
  drawCost(pointsOf(kind));
  sortBy(document.querySelectorAll("#standing th")[isAll ? 1 : 4 + kind], "descending");
  for (const task of document.querySelectorAll("details")) task.hidden = !isAll && Number(task.dataset.kind) !== kind;
}

for (const heading of document.querySelectorAll("th")) {
  const toggle = () => sortBy(heading, heading.getAttribute("aria-sort") === "descending" ? "ascending" : "descending");
  heading.addEventListener("click", toggle);
}
filter.addEventListener("change", show);
show();
