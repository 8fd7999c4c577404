// The interactive map. One plot serves all runs, since a browser has few WebGL contexts. Users' text
// reaches the page only through textContent, and reaches Plotly, which reads some HTML, only through plain().
"use strict";

const COLOURS = [
  "#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#17becf",
  "#bcbd22", "#393b79", "#637939", "#8c6d31", "#843c39", "#7b4173", "#6baed6", "#fd8d3c",
];
const GREY = "#c4c9d0";
const MAX_SVG_POINTS = 3000; // Up to here the map needs no WebGL.
const MAX_MATCHES = 20;
const RING_RADIUS = 10;
const NARROW = 560; // On a plot of fewer pixels, the legend goes below.
const HELP = "Drag or use the arrow keys to pan. Zoom with Ctrl and the wheel, or with + and −. " +
  "Click a dot for its nearest neighbours.";
// For each key: how far to move across and up, in views, and by what to scale the view.
const KEYS = {
  ArrowLeft: [-0.15, 0, 1], ArrowRight: [0.15, 0, 1], ArrowUp: [0, 0.15, 1], ArrowDown: [0, -0.15, 1],
  "+": [0, 0, 0.7], "=": [0, 0, 0.7], "-": [0, 0, 1 / 0.7],
};

const section = document.querySelector(".explorer");
const [plot, search, runChooser, colourChooser, side] = [".plot", "input", ".run", ".colour", ".side"]
  .map((selector) => section.querySelector(selector));
let data, all, texts, dots, wholeView;
let rings = { chosen: [], others: [] };

const plain = (text) => String(text).replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`);
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();
const counted = (number) => number.toLocaleString("en");
const element = (tag, text) => Object.assign(document.createElement(tag), { textContent: text });

function describe(row) {
  const values = Object.values(data.colourings).map((colouring) =>
    colouring.names ? colouring.names[colouring.codes[row]] : colouring.values[row]);
  return [data.names?.[row], data.ids[row], ...values].filter((own) => (own ?? "") !== "").join(" · ");
}

// Drawing

function trace(rows, name, marker) {
  const isLarge = all.length > MAX_SVG_POINTS;
  return {
    type: isLarge ? "scattergl" : "scatter",
    mode: "markers",
    name: plain(name),
    x: rows.map((row) => data.x[row]),
    y: rows.map((row) => data.y[row]),
    customdata: rows,
    text: rows.map((row) => plain(describe(row))),
    hoverinfo: "text",
    showlegend: name !== "",
    marker: { size: isLarge ? 4 : 7, opacity: 0.8, ...marker },
  };
}

function colouredTraces() {
  const colouring = data.colourings[colourChooser.value];
  if (!colouring) return [trace(all, "", { color: COLOURS[0] })];
  if (colouring.values) {
    const known = all.filter((row) => colouring.values[row] !== null);
    const color = known.map((row) => colouring.values[row]);
    return [
      trace(all.filter((row) => colouring.values[row] === null), "", { color: GREY }),
      trace(known, "", { color, colorscale: "Viridis", showscale: true }),
    ];
  }
  const groups = Array.from({ length: COLOURS.length + 1 }, () => []);
  all.forEach((row) => groups[Math.min(colouring.codes[row], COLOURS.length)].push(row));
  return groups.slice(0, colouring.names.length).map((rows, place) => {
    const name = place < COLOURS.length ? colouring.names[place] : "(others)";
    const color = name === "" ? GREY : COLOURS[place] ?? GREY;
    return trace(rows, name.slice(0, 40) || "(none)", { color });
  });
}

function ringTrace() {
  const rows = [...rings.chosen, ...rings.others];
  const size = rows.map((_, place) => (place < rings.chosen.length ? 2 : 1.3) * RING_RADIUS);
  const marker = { symbol: "circle-open", size, color: "#1a202c", opacity: 1, line: { width: 2 } };
  return trace(rows, "", marker);
}

function currentView() {
  return [plot.layout.xaxis.range, plot.layout.yaxis.range];
}

function draw(view = currentView()) {
  const [xaxis, yaxis] = view.map((range) => ({ visible: false, range: [...range] }));
  const place = plot.clientWidth < NARROW ? { orientation: "h", y: 0, yanchor: "top", maxheight: 0.25 } : { y: 0.93 };
  const layout = {
    xaxis, yaxis, margin: { l: 0, r: 0, t: 0, b: 0 }, dragmode: "pan", hovermode: "closest",
    legend: { itemsizing: "constant", ...place },
  };
  const config = { scrollZoom: true, displaylogo: false, responsive: true,
    modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "autoScale2d"]] };
  return Plotly.react(plot, [...dots, ringTrace()], layout, config);
}

function rangesAround(rows, margin, least = [1e-3, 1e-3]) {
  return [data.x, data.y].map((values, axis) => {
    const low = rows.reduce((found, row) => Math.min(found, values[row]), Infinity);
    const high = rows.reduce((found, row) => Math.max(found, values[row]), -Infinity);
    const half = Math.max((high - low) * (0.5 + margin), least[axis] / 2);
    return [(low + high) / 2 - half, (low + high) / 2 + half];
  });
}

// A quarter of the map, or less if the view is closer already.
function viewOf(rows) {
  const width = ([low, high]) => high - low;
  const least = currentView().map((range, axis) => Math.min(width(range), width(wholeView[axis]) / 4));
  return rangesAround(rows, 0.1, least);
}

// Choosing and finding

function list(heading, rows, notes = []) {
  const items = element("ol", "");
  rows.forEach((row, place) => {
    const [item, button] = [element("li", ""), element("button", describe(row))];
    button.addEventListener("click", () => choose(row, viewOf([row])));
    item.append(button, " ", element("small", notes[place] ?? ""));
    items.append(item);
  });
  side.replaceChildren(element("b", heading), items);
}

function choose(row, view) {
  const others = data.neighbours[row].filter((other) => other >= 0);
  const cosines = data.similarities[row].map((hundredths) => (hundredths / 100).toFixed(2));
  list(`Nearest to ${describe(row)}, by cosine`, others, cosines);
  rings = { chosen: [row], others };
  draw(view);
}

// Plotly gives the dot under the pointer, which in a crowd is often not the one in the ring.
function clicked({ event, points: [point] }) {
  const box = plot.querySelector(".nsewdrag").getBoundingClientRect();
  const [[left, right], [bottom, top]] = currentView();
  const distance = (row) => Math.hypot(
    box.left + (box.width * (data.x[row] - left)) / (right - left) - event.clientX,
    box.top + (box.height * (top - data.y[row])) / (top - bottom) - event.clientY);
  const ringed = [...rings.chosen, ...rings.others].filter((row) => distance(row) <= RING_RADIUS);
  choose(ringed.sort((first, second) => distance(first) - distance(second))[0] ?? point.customdata);
}

function aboutTheSample() {
  if (data.total === all.length) return "";
  const share = data.total === null ? "up to 50,000 rows" : `${counted(all.length)} of ${counted(data.total)} rows`;
  return `The map shows a sample of ${share}, so what you seek may be among the others.`;
}

function find() {
  const wanted = folded(search.value);
  const exact = wanted ? all.filter((row) => texts[row].includes(wanted)) : [];
  const partial = wanted ? all.filter((row) => texts[row].some((text) => text.includes(wanted))) : [];
  const rows = [...new Set([...exact, ...partial])];
  if (exact.length === 1 || rows.length === 1) return choose(rows[0], viewOf([rows[0]]));
  const shown = rows.slice(0, MAX_MATCHES);
  list(wanted ? `${counted(rows.length)} matches` : "", shown);
  side.append(element("small", wanted ? aboutTheSample() : HELP));
  rings = { chosen: [], others: shown };
  draw(shown.length ? viewOf(shown) : undefined);
}

function pressed(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || !(event.key in KEYS || event.key === "0")) return;
  event.preventDefault();
  if (event.key === "0") return draw(wholeView);
  const [across, up, scale] = KEYS[event.key];
  draw(currentView().map(([low, high], axis) => {
    const centre = (low + high) / 2 + [across, up][axis] * (high - low);
    return [centre - (scale * (high - low)) / 2, centre + (scale * (high - low)) / 2];
  }));
}

async function showRun() {
  data = JSON.parse(section.querySelectorAll("script")[runChooser.selectedIndex].textContent);
  all = data.ids.map((_, row) => row);
  texts = all.map((row) => [folded(data.ids[row]), folded(data.names?.[row] ?? "")]);
  colourChooser.replaceChildren(...Object.keys(data.colourings).sort().reverse().map((name) => new Option(name)));
  colourChooser.parentElement.hidden = colourChooser.length === 0;
  [dots, rings, wholeView] = [colouredTraces(), { chosen: [], others: [] }, rangesAround(all, 0.05)];
  await draw(wholeView);
  find();
}

showRun().then(() => {
  plot.on("plotly_click", clicked);
  plot.addEventListener("keydown", pressed);
  plot.addEventListener("pointerdown", () => plot.focus({ preventScroll: true }));
  // Plotly never sees a plain turn of the wheel, so that scrolls the page.
  plot.addEventListener("wheel", (event) => event.ctrlKey || event.metaKey || event.stopPropagation(), true);
  search.addEventListener("input", find);
  search.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !rings.chosen.length) side.querySelector("button")?.click();
  });
  runChooser.addEventListener("change", showRun);
  colourChooser.addEventListener("change", () => {
    dots = colouredTraces();
    draw();
  });
});
