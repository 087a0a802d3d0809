// Hover and zoom. The charts and flame graphs are whole without this; it reads their values back from the lines that they draw.
"use strict";
const tip = document.getElementById("tip");
const FULL = 10000; // the side of a plot's own coordinates

// As in axes.c.
function scaleOf(low, high, isBytes, marks) {
  const names = isBytes ? ["B", "KiB", "MiB", "GiB", "TiB"] : [""];
  let power = 0;
  while (power + 1 < names.length && Math.max(Math.abs(low), Math.abs(high)) >= 2 * 1024 ** (power + 1)) power++;
  const unit = 1024 ** power, rough = (high - low) / unit / marks, decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find(factor => factor * decade >= rough);
  const decimals = Math.max(0, -Math.floor(Math.log10(step)));
  const text = (value, more = 0) => `${Number((value / unit).toFixed(decimals + more))} ${names[power]}`.trim();
  const ticks = [];
  for (let i = Math.ceil(low / unit / step); i * step * unit <= high; i++) ticks.push(i * step * unit);
  return { ticks, text };
}

function add(parent, name, attributes, text = "") {
  const element = document.createElementNS(parent.namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function enliven(chart) {
  const plot = chart.querySelector(".plot"), axes = chart.querySelector(".axes"), original = [...axes.children];
  const [left, top, width, height] = ["x", "y", "width", "height"].map(name => Number(plot.getAttribute(name)));
  const [x0, x1, y0, y1] = chart.dataset.bounds.split(" ").map(Number), isBytes = "bytes" in chart.dataset;
  const toX = u => x0 + (x1 - x0) * u / FULL, toY = v => y1 - (y1 - y0) * v / FULL;
  const lines = [...plot.querySelectorAll("polyline[data-label]")];
  const cursor = add(chart, "rect", { class: "cursor", y: top, height, width: 0 });
  let view = [0, 0, FULL, FULL], dragFrom = null;

  const pointer = event => {
    const box = chart.getBoundingClientRect();
    return Math.min(Math.max((event.clientX - box.left) / box.width * chart.viewBox.baseVal.width, left), left + width);
  };
  const inPlot = x => view[0] + view[2] * (x - left) / width;
  const yScale = () => scaleOf(toY(view[1] + view[3]), toY(view[1]), isBytes, 5);

  function drawAxes() {
    axes.replaceChildren();
    const across = scaleOf(toX(view[0]), toX(view[0] + view[2]), false, 7), up = yScale();
    for (const tick of across.ticks) {
      const x = left + width * ((tick - x0) / (x1 - x0) * FULL - view[0]) / view[2];
      add(axes, "line", { x1: x, x2: x, y1: top, y2: top + height });
      add(axes, "text", { x, y: top + height + 15, "text-anchor": "middle" }, across.text(tick));
    }
    for (const tick of up.ticks) {
      const y = top + height * ((y1 - tick) / (y1 - y0) * FULL - view[1]) / view[3];
      add(axes, "line", { x1: left, x2: left + width, y1: y, y2: y });
      add(axes, "text", { x: left - 6, y: y + 4, "text-anchor": "end" }, up.text(tick));
    }
  }

  function zoom(from, to) {
    const shown = [...plot.querySelectorAll("[data-label], .range")].flatMap(shape => [...shape.points])
      .filter(point => point.x >= from && point.x <= to).map(point => point.y);
    if (!shown.length || to - from < 10) return;
    const low = Math.min(...shown), high = Math.max(...shown), margin = Math.max((high - low) / 12, 20);
    view = [from, low - margin, to - from, high - low + 2 * margin];
    plot.setAttribute("viewBox", view.join(" "));
    drawAxes();
  }

  function describe(u) {
    const nearest = line => [...line.points].reduce((a, b) => Math.abs(b.x - u) < Math.abs(a.x - u) ? b : a);
    const at = toX(nearest(lines[0]).x), unit = chart.dataset.unit;
    const phase = [...plot.querySelectorAll(".shade")]
      .find(shade => u >= shade.x.baseVal.value && u <= shade.x.baseVal.value + shade.width.baseVal.value);
    // A spike is too narrow to point at, so the highest within reach of the pointer is given.
    const amounts = line => {
      const mean = nearest(line).y, reach = view[2] / 100, text = y => yScale().text(toY(y), 2);
      const near = [...line.parentNode.querySelector(":scope > .range")?.points ?? []].filter(point => Math.abs(point.x - u) < reach);
      const high = Math.min(...near.map(point => point.y));
      return mean - high > view[3] / 20 ? `${text(mean)}, up to ${text(high)}` : text(mean);
    };
    return [`${unit} ${unit === "second" ? at.toFixed(1) : Math.round(at)}${phase ? ", " + phase.dataset.phase : ""}`,
      ...lines.map(line => `${line.dataset.label}: ${amounts(line)}`)].join("\n");
  }

  chart.addEventListener("pointermove", event => {
    const x = pointer(event), from = dragFrom ?? x;
    cursor.setAttribute("x", Math.min(x, from));
    cursor.setAttribute("width", Math.abs(x - from) + 1);
    tip.textContent = describe(inPlot(x));
    tip.hidden = false;
    tip.style.left = `${Math.min(event.clientX + 16, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
  });
  chart.addEventListener("pointerdown", event => { dragFrom = pointer(event); });
  chart.addEventListener("pointerup", event => {
    const x = pointer(event), from = dragFrom ?? x;
    if (Math.abs(x - from) > 4) zoom(inPlot(Math.min(x, from)), inPlot(Math.max(x, from)));
    dragFrom = null;
    cursor.setAttribute("width", 0);
  });
  chart.addEventListener("pointerleave", () => {
    dragFrom = null;
    tip.hidden = true;
    cursor.setAttribute("width", 0);
  });
  chart.addEventListener("dblclick", () => {
    view = [0, 0, FULL, FULL];
    plot.setAttribute("viewBox", view.join(" "));
    axes.replaceChildren(...original);
  });
}

for (const chart of document.querySelectorAll(".chart")) if (chart.querySelector("polyline[data-label]")) enliven(chart);

// A click widens a box and all above it. A touch screen shows no titles, so the box's is written out.
for (const flame of document.querySelectorAll(".flame")) {
  flame.addEventListener("click", ({ target }) => {
    if (!target.title) return;
    for (const box of flame.querySelectorAll("div")) box.classList.toggle("widened", box.contains(target));
    flame.nextElementSibling.textContent = target.title;
  });
}
