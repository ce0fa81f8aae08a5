// The timeline and the memory maps: canvases that share one window of time.

const GUTTER = 132, AXIS = 24, ROW = 24, MINOR_ROW = 16, GAP = 4, MARGIN = 8;
const SHORTEST_WINDOW = 20, LONGEST_CHAIN = 8, NO_SPAN = -1;
const TENSOR_COLOURS = [
  "#4e79a7", "#f28e2b", "#59a14f", "#e15759", "#76b7b2", "#edc948", "#b07aa1", "#ff9da7", "#9c755f", "#a0cbe8",
];
const OTHERS = TENSOR_COLOURS.length, OTHERS_COLOUR = "#aab1bd";

async function unpack(text, Type = Int32Array) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Type(await new Response(stream).arrayBuffer());
}

function accumulated(steps) {
  for (let i = 1; i < steps.length; i++) steps[i] += steps[i - 1];
  return steps;
}

const spans = {
  start: await unpack(data.spans.start, Float64Array),
  length: await unpack(data.spans.length, Float32Array),
  cause: (await unpack(data.spans.causeBack)).map((back, span) => span - back),
  name: await unpack(data.spans.name),
  line: await unpack(data.spans.line),
};
spans.track = new Uint8Array(spans.start.length);
const endOf = (span) => spans.start[span] + spans.length[span];
const path = accumulated(await unpack(data.spans.path));

const duration = data.duration || 1;
const view = { from: 0, to: duration, line: -1, chosen: NO_SPAN, byAddress: false };
const charts = [];
let theme = {};

function scaled(value, units, base, digits = 3) {
  let power = 0;
  for (; value >= base && power < units.length - 1; power++) value /= base;
  return `${Number(value.toPrecision(digits))} ${units[power]}`;
}
const showTime = (ns, digits) => scaled(ns, ["ns", "us", "ms", "s"], 1000, digits);
const showBytes = (count) => scaled(count, ["B", "KiB"], 1024);

// The first of `count` places at which `holds`, which stays true from there on.
function search(count, holds) {
  let low = 0;
  for (let high = count; low < high;) {
    const middle = (low + high) >> 1;
    if (holds(middle)) high = middle; else low = middle + 1;
  }
  return low;
}

class Chart {
  constructor(height) {
    this.height = height;
    this.canvas = element("canvas");
    this.canvas.style.height = `${height}px`;
    this.pen = this.canvas.getContext("2d");
    byId("charts").append(this.canvas);
    charts.push(this);
    listen(this);
  }

  x(time) { return (time - view.from) / (view.to - view.from) * this.width; }
  time(x) { return view.from + x / this.width * (view.to - view.from); }

  redraw() {
    const { canvas, pen } = this, ratio = window.devicePixelRatio;
    this.width = Math.max(1, Math.floor(canvas.clientWidth - GUTTER));
    canvas.width = canvas.clientWidth * ratio;
    canvas.height = this.height * ratio;
    pen.setTransform(ratio, 0, 0, ratio, GUTTER * ratio, 0);
    pen.font = "12px Inter, system-ui, sans-serif";
    pen.textBaseline = "middle";
    this.drawLabels();
    pen.beginPath();
    pen.rect(0, 0, this.width, this.height);
    pen.clip();
    this.draw();
  }

  fill(colour, x, y, width, height, alpha = 1) {
    this.pen.globalAlpha = alpha;
    this.pen.fillStyle = colour;
    this.pen.fillRect(x, y, width, height);
    this.pen.globalAlpha = 1;
  }

  text(colour, text, x, y, align = "left") {
    this.pen.fillStyle = colour;
    this.pen.textAlign = align;
    this.pen.fillText(text, x, y);
  }

  // Add to each pixel of `columns` the part of it that [left, right) covers, times `weight`.
  cover(columns, left, right, weight = 1) {
    for (let x = Math.max(0, Math.floor(left)); x < Math.min(right, this.width); x++) {
      columns[x] += weight * (Math.min(right, x + 1) - Math.max(left, x));
    }
  }
}

class Timeline extends Chart {
  constructor(tracks) {
    let y = AXIS + MINOR_ROW + 2 * GAP;
    for (const [number, track] of tracks.entries()) {
      if (number && track.core !== tracks[number - 1].core) y += 3 * GAP;
      Object.assign(track, { y, height: track.isMinor ? MINOR_ROW : ROW });
      y += track.height + GAP;
      track.longest = track.spans.reduce((most, span) => Math.max(most, spans.length[span]), 0);
      for (const span of track.spans) spans.track[span] = number;
    }
    super(y);
    this.tracks = tracks;
  }

  trackOf(span) { return this.tracks[spans.track[span]]; }

  within(track, from, to) {
    const after = (time) => search(track.spans.length, (i) => spans.start[track.spans[i]] > time);
    return track.spans.subarray(after(from - track.longest), after(to)).filter((span) => endOf(span) >= from);
  }

  drawLabels() {
    this.text(theme.muted, "Critical path", -GUTTER, AXIS + MINOR_ROW / 2);
    for (const { name, core, y, height, isMinor } of this.tracks) {
      const prefix = data.cores.length > 1 ? `${core}: ` : "";
      this.text(isMinor ? theme.muted : theme.ink, prefix + name, -GUTTER, y + height / 2);
    }
  }

  draw() {
    this.drawAxis();
    this.drawPath();
    for (const track of this.tracks) this.drawTrack(track);
    let span = view.chosen;
    for (let step = 0; span !== NO_SPAN && step < LONGEST_CHAIN; step++, span = spans.cause[span]) {
      this.drawCause(span, step < LONGEST_CHAIN - 1 ? spans.cause[span] : NO_SPAN);
    }
  }

  drawAxis() {
    const least = (view.to - view.from) * 110 / this.width, power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
    for (let n = Math.ceil(view.from / step); n * step < view.to; n++) {
      const x = Math.round(this.x(n * step));
      this.fill(theme.rule, x, 4, 1, this.height);
      if (x < this.width - 56) this.text(theme.muted, n ? showTime(n * step, 10) : "0", x + 5, 11);
    }
  }

  pathAt(time) { return Math.max(0, search(path.length, (i) => spans.start[path[i]] > time) - 1); }

  drawPath() {
    const groups = new Map();
    for (let i = this.pathAt(view.from); i < path.length && (!i || spans.start[path[i]] < view.to); i++) {
      const { group } = this.trackOf(path[i]), end = i + 1 < path.length ? spans.start[path[i + 1]] : duration;
      if (!groups.has(group)) groups.set(group, new Float32Array(this.width));
      this.cover(groups.get(group), this.x(i ? spans.start[path[i]] : 0), this.x(end));
    }
    const tops = new Float32Array(this.width).fill(AXIS + MINOR_ROW);
    for (const [group, columns] of groups) {
      columns.forEach((part, x) => this.fill(theme[group], x, tops[x] -= part * MINOR_ROW, 1, part * MINOR_ROW));
    }
  }

  // Spans wider than a few pixels are boxes. The others add up to a height in each pixel.
  drawTrack(track) {
    const { y, height } = track, colour = theme[track.group];
    const bright = new Float32Array(this.width), faint = new Float32Array(this.width);
    this.fill(theme.muted, 0, y, this.width, height, 0.06);
    for (const span of this.within(track, view.from, view.to)) {
      const left = Math.max(-1, this.x(spans.start[span])), right = Math.min(this.width + 1, this.x(endOf(span)));
      const isFaint = view.line >= 0 && spans.line[span] !== view.line;
      if (right - left < 3) {
        this.cover(isFaint ? faint : bright, left, right);
        continue;
      }
      this.fill(colour, left, y, right - left - 0.7, height, isFaint ? 0.22 : 1);
      const name = data.names[spans.name[span]], room = Math.floor((right - left - 8) / 6.4);
      const label = name.length > room ? `${name.slice(0, room - 1)}…` : name;
      if (room >= 4) this.text("#fff", label, left + 4, y + height / 2 + 0.5);
    }
    for (let x = 0; x < this.width; x++) {
      for (const [part, alpha] of [[bright[x] + faint[x], 0.22], [bright[x], 1]]) {
        const tall = Math.max(1.5, Math.min(1, part) * height);
        if (part > 0) this.fill(colour, x, y + height - tall, 1, tall, alpha);
      }
    }
  }

  drawCause(span, cause) {
    const { pen } = this, { y, height } = this.trackOf(span);
    const x = (time) => Math.max(-1e4, Math.min(1e4, this.x(time)));
    const left = x(spans.start[span]), middle = y + height / 2;
    pen.strokeStyle = pen.fillStyle = theme.ink;
    pen.lineWidth = span === view.chosen ? 2 : 1;
    pen.strokeRect(left, y, Math.max(1, x(endOf(span)) - left), height);
    if (cause === NO_SPAN) return;
    const from = this.trackOf(cause), fromX = Math.min(left, x(endOf(cause))), fromY = from.y + from.height / 2;
    pen.lineWidth = 1.25;
    pen.beginPath();
    pen.moveTo(fromX, fromY);
    pen.bezierCurveTo(fromX + 18, fromY, left - 24, middle, left - 4, middle);
    pen.stroke();
    pen.fill(new Path2D(`M${left} ${middle} l-7 -4 v8 z`));
  }

  spanAt(x, y) {
    if (y >= AXIS && y < AXIS + MINOR_ROW) return path[this.pathAt(this.time(x))] ?? NO_SPAN;
    const track = this.tracks.find((track) => y >= track.y && y < track.y + track.height + GAP);
    const near = (pixels) => this.within(track, this.time(x - pixels), this.time(x + pixels)).at(-1);
    return (track && (near(0) ?? near(2))) ?? NO_SPAN;
  }

  click(x, y) { update({ chosen: this.spanAt(x, y) }); }

  describe(x, y) {
    const span = this.spanAt(x, y);
    if (span === NO_SPAN) return [];
    const cause = spans.cause[span], name = (span) => data.names[spans.name[span]];
    const after = cause === NO_SPAN ? [] : [
      `Follows ${name(cause)} on ${this.trackOf(cause).name}, at ${data.lines[spans.line[cause]][0]}`,
    ];
    const when = `${showTime(spans.length[span])} from ${showTime(spans.start[span], 6)}, on ${this.trackOf(span).name}`;
    return [element("strong", "", name(span)), when, ...sourceOf(spans.line[span]), ...after];
  }
}

function sourceOf(line) {
  const [where, code] = data.lines[line];
  return [element("span", "muted", where), element("code", "", code)];
}

class MemoryMap extends Chart {
  constructor(memory) {
    super(memory.name === "SBUF" ? 128 : 68);
    this.memory = memory;
    const key = (colour, ...label) => {
      const swatch = element("i");
      swatch.style.background = colour;
      return element("span", "", swatch, ...label);
    };
    const keys = memory.tensors.slice(0, OTHERS).map((tensor, number) => (
      key(TENSOR_COLOURS[number], this.nameOf(number), element("span", "muted", ` ${showBytes(tensor.peak)}`))));
    if (memory.tensors.length > OTHERS) keys.push(key(OTHERS_COLOUR, `${memory.tensors.length - OTHERS} more`));
    byId("charts").append(element("div", "legend", ...keys));
  }

  nameOf(number) {
    const { name, line } = this.memory.tensors[number];
    return name || data.lines[line][0];
  }

  // Addresses need the whole memory. A sum is easier to read against its own peak.
  get top() { return view.byAddress ? this.memory.size : Math.min(this.memory.size, 1.15 * this.memory.peak); }

  y(bytes) { return this.height - GAP - bytes / this.top * (this.height - GAP - MARGIN); }

  drawLabels() {
    const { name, core, size, peak } = this.memory;
    this.text(theme.ink, (data.cores.length > 1 ? `${core}: ` : "") + name, -GUTTER, MARGIN + 8);
    this.text(theme.muted, `peak ${showBytes(peak)}`, -GUTTER, MARGIN + 25);
    this.text(theme.muted, `${(100 * peak / size).toFixed(0)}% of ${showBytes(size)}`, -GUTTER, MARGIN + 41);
  }

  *visible(from, to) {
    const { start, length } = this.memory;
    for (let stay = 0; stay < start.length; stay++) {
      if (start[stay] <= to && start[stay] + length[stay] >= from) yield stay;
    }
  }

  draw() {
    const { start, length, low, bytes, tensor } = this.memory, size = this.top;
    const colourOf = (number) => TENSOR_COLOURS[number] ?? OTHERS_COLOUR;
    const layers = Array.from({ length: OTHERS + 1 }, () => new Float32Array(this.width));
    this.fill(theme.muted, 0, this.y(size), this.width, this.y(0) - this.y(size), 0.06);
    for (const stay of this.visible(view.from, view.to)) {
      const left = Math.max(-1, this.x(start[stay])), right = Math.min(this.width + 1, this.x(start[stay] + length[stay]));
      if (view.byAddress) {
        const top = this.y(low[stay] + bytes[stay]), tall = this.y(low[stay]) - top, edge = (pixels) => (pixels > 3 ? pixels - 0.6 : pixels);
        this.fill(colourOf(tensor[stay]), left, top, Math.max(0.3, edge(right - left)), Math.max(0.5, edge(tall)));
      } else {
        this.cover(layers[Math.min(tensor[stay], OTHERS)], left, right, bytes[stay]);
      }
    }
    const below = new Float32Array(this.width);
    layers.forEach((columns, number) => columns.forEach((taken, x) => {
      const bottom = this.y(below[x]), top = this.y(Math.min(size, below[x] += taken));
      if (top < bottom) this.fill(colourOf(number), x, top, 1, bottom - top);
    }));
  }

  click() {}

  describe(x, y) {
    const { start, length, low, bytes, tensor, tensors, name } = this.memory;
    const live = [...this.visible(this.time(x), this.time(x))];
    if (view.byAddress) {
      const stay = live.find((stay) => y <= this.y(low[stay]) + 1 && y >= this.y(low[stay] + bytes[stay]) - 1);
      return stay === undefined ? [] : [
        element("strong", "", this.nameOf(tensor[stay])),
        `${showBytes(bytes[stay])} from byte ${low[stay]}, for ${showTime(length[stay])} from ${showTime(start[stay], 6)}`,
        ...sourceOf(tensors[tensor[stay]].line),
      ];
    }
    const taken = new Map();
    for (const stay of live) taken.set(tensor[stay], (taken.get(tensor[stay]) ?? 0) + bytes[stay]);
    const total = live.reduce((sum, stay) => sum + bytes[stay], 0);
    const largest = [...taken].sort((a, b) => b[1] - a[1]).slice(0, OTHERS);
    return [
      element("strong", "", `${showBytes(total)} of each ${name} partition at ${showTime(this.time(x), 5)}`),
      ...largest.map(([number, size]) => `${this.nameOf(number)}: ${showBytes(size)}`),
    ];
  }
}

let isStale = false;

function update(changes = {}) {
  Object.assign(view, changes);
  if (isStale) return;
  isStale = true;
  requestAnimationFrame(() => {
    isStale = false;
    const style = getComputedStyle(document.documentElement);
    const names = ["ink", "muted", "rule", "Tensor", "Vector", "Scalar", "GpSimd", "Sync", "DMA", "Collectives"];
    theme = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
    for (const chart of charts) chart.redraw();
  });
}

function show(from, length) {
  length = Math.min(duration, Math.max(SHORTEST_WINDOW, length));
  from = Math.max(0, Math.min(duration - length, from));
  update({ from, to: from + length });
}

function zoom(factor, around = (view.from + view.to) / 2) {
  const length = view.to - view.from;
  factor = Math.max(factor, SHORTEST_WINDOW / length);
  show(around - (around - view.from) * factor, length * factor);
}

const pan = (share) => show(view.from + share * (view.to - view.from), view.to - view.from);
const revealTimeline = () => byId("timeline").scrollIntoView({ block: "nearest" });

function highlightLine(line) {
  update({ line });
  revealTimeline();
}

function showStall({ at, longest, span }) {
  const margin = Math.max(longest, 2000);
  show(at - margin, longest + 2 * margin);
  update({ chosen: span });
  revealTimeline();
}

function showTip(parts, event) {
  const tip = byId("tip");
  tip.hidden = !parts.length;
  tip.replaceChildren(...parts.map((part) => element("div", "", part)));
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 24))}px`;
  const fitsBelow = event.clientY + 16 + tip.offsetHeight < innerHeight;
  tip.style.top = `${fitsBelow ? event.clientY + 16 : event.clientY - 8 - tip.offsetHeight}px`;
}

let pointedTime;

function listen(chart) {
  const { canvas } = chart, place = (event) => [event.offsetX - GUTTER, event.offsetY];
  let drag = null;
  canvas.onpointerdown = (event) => {
    drag = { x: event.clientX, from: view.from, hasMoved: false };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    const [x, y] = place(event);
    if (drag && (drag.hasMoved ||= Math.abs(event.clientX - drag.x) > 3)) {
      const length = view.to - view.from;
      show(drag.from - (event.clientX - drag.x) / chart.width * length, length);
    }
    pointedTime = x >= 0 ? chart.time(x) : undefined;
    showTip(drag || x < 0 ? [] : chart.describe(x, y), event);
  };
  canvas.onpointerup = (event) => {
    if (drag && !drag.hasMoved) chart.click(...place(event));
    drag = null;
  };
  canvas.onpointerleave = canvas.onpointercancel = (event) => {
    drag = null;
    pointedTime = undefined;
    showTip([], event);
  };
  canvas.onwheel = (event) => {
    if (event.ctrlKey || event.metaKey) zoom(Math.exp(Math.max(-50, Math.min(50, event.deltaY)) / 100), pointedTime);
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / chart.width);
    else return;
    event.preventDefault();
  };
}

const KEYS = { w: () => zoom(0.6, pointedTime), s: () => zoom(1 / 0.6, pointedTime), a: () => pan(-0.2), d: () => pan(0.2) };
document.onkeydown = (event) => { if (!event.ctrlKey && !event.metaKey) KEYS[event.key]?.(); };
byId("zoom-in").onclick = () => zoom(0.4);
byId("zoom-out").onclick = () => zoom(2.5);
byId("zoom-all").onclick = () => show(0, duration);
byId("by-address").onclick = ({ target }) => {
  update({ byAddress: !view.byAddress });
  target.setAttribute("aria-pressed", view.byAddress);
};
window.onresize = matchMedia("(prefers-color-scheme: dark)").onchange = () => update();

for (const track of data.tracks) track.spans = accumulated(await unpack(track.spans));
new Timeline(data.tracks);
for (const memory of data.memories) {
  const types = { tensor: Int32Array, start: Float64Array, length: Float32Array, low: Int32Array, bytes: Int32Array };
  for (const [column, Type] of Object.entries(types)) memory[column] = await unpack(memory[column], Type);
  new MemoryMap(memory);
}
update();
