// One interactive map for each .explorer section. Users' text reaches the page only through
// textContent, and reaches Plotly, which reads some HTML, only through plain().
"use strict";

const COLOURS = [
  "#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#17becf",
  "#bcbd22", "#393b79", "#637939", "#8c6d31", "#843c39", "#7b4173", "#6baed6", "#fd8d3c",
];
const GREY = "#c4c9d0";
const MAX_SVG_POINTS = 3000; // Up to here the map needs no WebGL.
const MAX_MATCHES = 20;

const plain = (text) => String(text).replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`);

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function explore(section) {
  const data = JSON.parse(section.querySelector("script").textContent);
  const [plot, search, chooser, side] = [".plot", "input", "select", ".side"].map((selector) =>
    section.querySelector(selector));
  const all = data.ids.map((_, row) => row);
  const lowerIds = data.ids.map((id) => id.toLowerCase());
  const isLarge = all.length > MAX_SVG_POINTS;

  function describe(row) {
    const values = Object.values(data.colourings).map((colouring) =>
      colouring.names ? colouring.names[colouring.codes[row]] : colouring.values[row]);
    return [data.ids[row], ...values].filter((value) => value !== "" && value !== null).join(" · ");
  }

  function trace(rows, name, marker) {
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
    const colouring = data.colourings[chooser.value];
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

  function draw() {
    const axis = () => ({ visible: false });
    const layout = {
      xaxis: axis(), yaxis: axis(), margin: { l: 0, r: 0, t: 0, b: 0 }, dragmode: "pan",
      hovermode: "closest", legend: { itemsizing: "constant", y: 0.93 }, uirevision: "kept",
    };
    const config = { scrollZoom: true, displaylogo: false, responsive: true,
      modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "autoScale2d"]] };
    return Plotly.react(plot, colouredTraces(), layout, config);
  }

  // Rings are shapes of the layout, so that the points are not drawn again.
  function mark(chosen, others) {
    const ring = (row, radius) => ({
      type: "circle", xsizemode: "pixel", ysizemode: "pixel", xanchor: data.x[row],
      yanchor: data.y[row], x0: -radius, x1: radius, y0: -radius, y1: radius,
      line: { color: "#1a202c", width: radius / 4 },
    });
    const shapes = [...chosen.map((row) => ring(row, 10)), ...others.map((row) => ring(row, 6))];
    Plotly.relayout(plot, { shapes });
  }

  function list(heading, rows) {
    const items = element("ol", "");
    for (const row of rows) {
      const button = element("button", describe(row));
      button.addEventListener("click", () => choose(row));
      items.appendChild(element("li", "")).appendChild(button);
    }
    side.replaceChildren(element("b", heading), items);
  }

  function choose(row) {
    const neighbours = data.neighbours[row].filter((other) => other >= 0);
    list(`Nearest to ${describe(row)}`, neighbours);
    mark([row], neighbours);
  }

  function find() {
    const wanted = search.value.trim().toLowerCase();
    const exact = all.filter((row) => lowerIds[row] === wanted);
    if (exact.length === 1) return choose(exact[0]);
    const partial = wanted ? all.filter((row) => lowerIds[row].includes(wanted)) : [];
    const rows = [...new Set([...exact, ...partial])];
    list(wanted ? `${rows.length.toLocaleString("en")} ids match` : "", rows.slice(0, MAX_MATCHES));
    mark([], rows.slice(0, MAX_MATCHES));
  }

  Object.keys(data.colourings).sort().reverse().forEach((name) => chooser.add(new Option(name)));
  chooser.parentElement.hidden = chooser.length === 0;
  chooser.addEventListener("change", draw);
  search.addEventListener("input", find);
  draw().then(() => plot.on("plotly_click", (event) => choose(event.points[0].customdata)));
}

document.querySelectorAll(".explorer").forEach(explore);
