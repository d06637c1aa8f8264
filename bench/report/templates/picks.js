// The intervals and pairwise tests of the metric and slice that the reader has picked.

const COLUMNS_AT_ONCE = 10;
const [metricChoice, sliceChoice] = ["#metric", "#slice"].map(id => document.querySelector(id));

function add(parent, tag, attributes = {}, text = "") {
  const namespace = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const element = parent.appendChild(document.createElementNS(namespace, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function ticksOver(low, high) {
  const rough = (high - low) / 6, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find(factor => factor * power >= rough);
  const first = Math.floor(low / step), count = Math.ceil(high / step) - first + 1;
  return Array.from({ length: count }, (_, at) => Number(((first + at) * step).toPrecision(10)));
}

const MARKERS = {
  "No live inputs": ["#1f5fa8", "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0"],
  "Live inputs": ["#c2571a", "m0-4l4 7h-8z"],
  "Inputs unknown": ["#777777", "m-3-3l6 6m0-6l-6 6"],
};

function addMarker(svg, x, y, { kind, cutShort }) {
  const [colour, outline] = MARKERS[kind];
  add(svg, "path", { d: `M${x} ${y}${outline}`, stroke: colour, fill: cutShort ? "white" : colour });
}

function drawIntervals(column, title) {
  const figure = document.querySelector("#intervals"), holder = figure.querySelector(".scroll");
  const rows = column.rows.map(at => picks.rows[at]), margins = rows.map((_, at) => column.margins?.[at] ?? 0);
  const [width, pitch, top] = [520, 13, 18], bottom = top + pitch * rows.length;
  const left = Math.min(300, 14 + 5.2 * Math.max(...rows.map(row => row.text.length)));
  const low = Math.min(...column.means.map((mean, at) => mean - margins[at]));
  const ticks = ticksOver(low, Math.max(low + 1e-3, ...column.means.map((mean, at) => mean + margins[at])));
  const across = value => left + (width - left - 62) * (value - ticks[0]) / (ticks.at(-1) - ticks[0]);
  holder.replaceChildren();
  figure.dataset.title = title;
  const svg = add(holder, "svg", { viewBox: `0 0 ${width} ${bottom + 48}`, "font-size": 8, "font-family": "sans-serif" });
  add(svg, "rect", { width, height: bottom + 48, fill: "white" });
  add(svg, "text", { x: width / 2, y: 10, "text-anchor": "middle", fill: "#555" }, `${picks.data}, n = ${column.n}`);
  for (const tick of ticks) {
    add(svg, "path", { d: `M${across(tick)} ${top}V${bottom}`, stroke: "#ddd", "stroke-width": 0.6 });
    add(svg, "text", { x: across(tick), y: bottom + 11, "text-anchor": "middle" }, tick);
  }
  rows.forEach((row, at) => {
    const y = top + pitch * (at + 0.5), mean = column.means[at];
    add(svg, "text", { x: left - 8, y: y + 3, "text-anchor": "end" }, row.text);
    add(svg, "path", { d: `M${across(mean - margins[at])} ${y}H${across(mean + margins[at])}`, stroke: "#555" });
    addMarker(svg, across(mean), y, row);
    add(svg, "text", { class: "mean", x: width - 4, y: y + 3, "text-anchor": "end" }, mean.toFixed(4));
  });
  add(svg, "text", { x: across((ticks[0] + ticks.at(-1)) / 2), y: bottom + 24, "text-anchor": "middle" }, title);
  const legend = new Map(rows.map(row => [row.kind + (row.cutShort ? ", cut short" : ""), row]));
  [...legend].forEach(([name, row], at) => {
    const x = (width - 100 * legend.size) / 2 + 100 * at + 8;
    addMarker(svg, x, bottom + 38, row);
    add(svg, "text", { x: x + 7, y: bottom + 41 }, name);
  });
}

/** Per row, its tests against the better rows. */
function pairsOf(column) {
  return column.p.map((listed, row) => (listed ? listed.split(" ") : []).map((p, other) => {
    const difference = column.means[row] - column.means[other];
    const isSignificant = !column.tooSmall && (p.startsWith("<") || Number(p) < picks.alpha);
    return { p, isSignificant, difference: (difference > 0 ? "+" : "") + difference.toFixed(4) };
  }));
}

/** In tables of a few columns each, which fit on a page. */
function drawPairs(holder, column, pairs) {
  const names = column.rows.map(at => picks.rows[at].text);
  for (let start = 0; start < names.length - 1; start += COLUMNS_AT_ONCE) {
    const end = Math.min(start + COLUMNS_AT_ONCE, names.length - 1);
    const scroller = add(holder, "div", { class: "scroll", tabindex: 0, role: "region", "aria-label": "Pairwise tests" });
    const table = add(scroller, "table", { class: "pairs" }), head = add(add(table, "thead"), "tr"), body = add(table, "tbody");
    ["", ...names.slice(start, end)].forEach(name => add(head, "th", { scope: "col" }, name));
    for (let row = start + 1; row < names.length; row++) {
      const line = add(body, "tr");
      add(line, "th", { scope: "row" }, names[row]);
      for (const pair of pairs[row].slice(start, end)) {
        const cell = add(line, "td", pair.isSignificant ? { class: "differs" } : {}, pair.difference);
        add(cell, "small", {}, pair.p.startsWith("<") ? `p < ${pair.p.slice(1)}` : `p = ${pair.p}`);
      }
    }
    watchOverflow(scroller);
  }
}

function copiesOf(column, pairs) {
  const grid = (form, cell) => {
    const names = column.rows.map(at => picks.rows[at][form]), heads = names.slice(0, -1);
    const lines = pairs.map((tests, row) => [names[row], ...heads.map((_, at) => (tests[at] ? cell(tests[at]) : ""))]);
    return [["", ...heads], ...lines.slice(1)];
  };
  const latex = grid("latex", pair => `$${pair.difference}$ ($${pair.p}$)`).map(cells => `${cells.join(" & ")} \\\\`);
  const markdown = grid("markdown", pair => `${pair.difference} (${pair.p.replace("<", "\\<")})`);
  markdown.splice(1, 0, markdown[0].map(() => "--:"));
  const quoted = text => `"${String(text).replaceAll('"', '""')}"`, name = at => picks.rows[column.rows[at]].csv;
  const about = [picks.data, sliceChoice.value, metricChoice.value];
  const records = pairs.flatMap((tests, row) => tests.map((pair, at) => [name(row), name(at), ...about, Number(pair.difference), pair.p]));
  return {
    latex: [`\\begin{tabular}{l${"r".repeat(pairs.length - 1)}}`, "\\toprule", latex[0], "\\midrule", ...latex.slice(1), "\\bottomrule", "\\end{tabular}", ""].join("\n"),
    markdown: markdown.map(cells => `| ${cells.join(" | ")} |\n`).join(""),
    csv: "model,versus,data,slice,metric,difference,p_holm\n" + records.map(cells => `${cells.map(quoted)}\n`).join(""),
  };
}

function showPicked() {
  const metric = picks.metrics[metricChoice.value], slice = picks.slices[sliceChoice.value];
  const column = picks.columns[`${sliceChoice.value}/${metricChoice.value}`], title = `${metric.title} on ${slice.title}`;
  const block = document.querySelector("#pairs"), holder = block.querySelector(":scope > div");
  const remarks = [
    [true, `${metric.title}: ${metric.definition}`],
    [!metric.higher, "Lower is better."],
    [true, `Slice ${slice.title}: ${slice.definition}`],
    [true, column ? `${column.n.toLocaleString("en")} impressions count.` : "The metric is defined for none of them."],
    [column?.tooSmall, "That is too small to rank by."],
    [column && !column.p, "It is one number for the whole slice, so it has no interval and is not tested."],
    [column?.rows.length < picks.rows.length, "Rows without scores for this slice, or with a profile from the hidden history, are left out."],
  ];
  document.querySelector("#picked").textContent = remarks.filter(([holds]) => holds).map(([, text]) => text).join(" ");
  document.querySelector("#intervals").hidden = !column?.rows.length;
  block.hidden = !(column?.p?.length > 1);
  holder.replaceChildren();
  if (column?.rows.length) drawIntervals(column, title);
  if (block.hidden) return;
  const pairs = pairsOf(column);
  block.querySelector("h3 span").textContent = `Pairwise tests of ${title}`;
  block.querySelector("script").textContent = JSON.stringify(copiesOf(column, pairs));
  drawPairs(holder, column, pairs);
}

for (const [choice, options, usual] of [[metricChoice, picks.metrics, "auc"], [sliceChoice, picks.slices, "all"]]) {
  for (const [value, { title }] of Object.entries(options)) add(choice, "option", { value }, title);
  choice.value = usual;
  choice.addEventListener("change", showPicked);
}
showPicked();
