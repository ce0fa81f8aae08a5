// The summary. Text from the kernel only ever enters the page as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

const LIMITER_COLOURS = {
  tensor: "Tensor", throttle: "Tensor", vector: "Vector", scalar: "Scalar", tables: "Scalar", gpsimd: "GpSimd",
  bandwidth: "DMA", transfers: "DMA", scattering: "DMA", dma_latency: "DMA", collectives: "Collectives",
};

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function bar(part, colour) {
  const fill = element("span");
  fill.style.width = `${100 * part}%`;
  fill.style.background = `var(--${colour})`;
  return element("td", "", element("span", "bar", fill));
}

function addRow(table, entry, colour, cells, action) {
  const row = element("tr", "", element("td", "number", entry.share), bar(entry.part, colour), ...cells);
  if (action) {
    row.tabIndex = 0;
    row.onclick = () => action(row);
    row.onkeydown = (event) => event.key === "Enter" && action(row);
  }
  byId(table).append(row);
}

function showSummary() {
  const time = (entry) => element("td", "number muted", entry.time);
  const wide = (...children) => element("td", "wide", ...children);
  const note = (text) => element("div", "muted small", text);

  byId("caveat").textContent = data.caveat;
  byId("time").textContent = data.time;
  byId("launch").textContent = `plus ${data.launch} to launch`;
  for (const { label, share } of data.limiters.slice(0, 1)) {
    byId("bottleneck").append("Bottleneck: ", element("strong", "", label), `, ${share} of the critical path.`);
    byId("advice").textContent = data.advice;
  }
  for (const limiter of data.limiters.filter(({ part }) => part >= 0.002)) {
    addRow("limiters", limiter, LIMITER_COLOURS[limiter.kind] ?? "Sync", [time(limiter), wide(limiter.label)]);
  }
  data.cores.forEach((engines, core) => {
    const suffix = data.cores.length > 1 ? `, core ${core}` : "";
    for (const engine of engines.filter(({ part }) => part >= 0.0005)) {
      addRow("busy", engine, engine.name, [wide(engine.name + suffix, ...(engine.rate ? [note(engine.rate)] : []))]);
    }
  });
  const addLine = (table, entry, colour) => {
    const [where, code] = data.lines[entry.line];
    const place = entry.engine ? `${entry.engine}, ${where}` : where;
    const cells = [time(entry), wide(element("code", "", code || entry.name), note(place))];
    addRow(table, entry, colour, cells, (row) => {
      const isChosen = !row.classList.contains("chosen");
      for (const other of document.querySelectorAll("tr.chosen")) other.classList.remove("chosen");
      row.classList.toggle("chosen", isChosen);
      highlightLine(isChosen ? entry.line : -1);
    });
  };
  for (const hot of data.hot.filter(({ part }) => part >= 0.002)) addLine("hot", hot, "alert");
  for (const work of data.work) addLine("work", work, work.engine.split(",")[0]);
  for (const stall of data.stalls) {
    addRow("stalls", stall, "alert", [time(stall), wide(stall.title, ...stall.why.map(note))], () => showStall(stall));
  }
  if (!data.stalls.length) byId("stalls").replaceWith(element("p", "muted", "No busy engine waits for long."));
}

showSummary();

