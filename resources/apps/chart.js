// Two charts of points. A point is {label, value, text}: value is a finite number or null, and text says it exactly.
// It may have part, an amount of its value that is drawn in the colour of errors.

const percent = (share) => `${share * 100}%`;

function extent(values) {
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

function barChart(title, points) {
  const [low, high] = extent([0, ...points.map((point) => point.value ?? 0)]);
  const share = (amount) => percent(amount / (high - low || 1));
  const stretch = (kind, value) => Boolean(value) && el(kind, { style: { left: share(Math.min(value, 0) - low), width: share(Math.abs(value)) } });
  return el("ul.bars.scroll", { tabindex: 0, "aria-label": title }, points.map((point) =>
    el("li", {},
      el("span.name", { title: point.label }, point.label),
      el("span.track", {}, stretch("i", point.value), stretch("i.part", point.part)),
      el("span.amount", {}, point.text))));
}

// ticks are about five round values that span the given ones, and zero.
function ticks(values) {
  const [low, high] = extent([0, ...values]);
  const rough = Math.max((high / 4 - low / 4) || 1, values.every(Number.isInteger) ? 1 : 1e-300);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(Math.ceil(high / step) - first, 1) + 1 }, (_, i) => (first + i) * step);
}

function brief(value) {
  const size = Math.abs(value);
  return value.toLocaleString("en", { maximumSignificantDigits: 3, notation: size >= 1e15 || (size && size < 1e-4) ? "scientific" : "compact" });
}

// plot draws points that have an x, in its order, as "line", "dots" or "columns". The pointer or the arrow keys read one out.
function plot(title, points, shape) {
  const marks = ticks(points.map((point) => point.value ?? 0));
  const margin = shape === "columns" || points[0].x === points.at(-1).x ? 0.5 : 0;
  const [left, right] = [points[0].x - margin, points.at(-1).x + margin];
  const across = (x) => (x - left) / (right - left || 1);
  const down = (value) => (marks.at(-1) - value) / (marks.at(-1) - marks[0]);
  const at = (x, value) => `${(across(x) * 1000).toFixed(2)} ${(down(value) * 1000).toFixed(2)}`;
  const path = (kind, piece) => el("path." + kind, { d: points.map((point, i) => (point.value === null ? "" : piece(point, points[i - 1], points[i + 1]))).join("") });
  const column = (x, value) => (value ? `M${at(x - 0.38, 0)}L${at(x - 0.38, value)} ${at(x + 0.38, value)} ${at(x + 0.38, 0)}Z` : "");
  const dot = (point) => `M${at(point.x, point.value)}h0`;
  const isGap = (point) => !point || point.value === null;
  const drawing = {
    columns: () => [path("column", (point) => column(point.x, point.value)), path("column.part", (point) => column(point.x, point.part))],
    dots: () => [path("dots", dot)],
    line: () => [
      path("line", (point, before) => (isGap(before) ? "M" : "L") + at(point.x, point.value)),
      path("dots", (point, before, after) => (isGap(before) && isGap(after) ? dot(point) : "")),
    ],
  }[shape]();

  const readout = el("p.readout", { "aria-live": "polite" });
  const cursor = el("i.cursor");
  let current;
  const point = (i) => {
    current = Math.max(0, Math.min(i, points.length - 1));
    const { x, label, value, text } = points[current];
    Object.assign(cursor.style, { left: percent(across(x)), top: percent(down(value ?? 0)) });
    fill(readout, el("span", {}, label), el("b", {}, text));
  };
  const follow = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    const distances = points.map(({ x, value }) => Math.hypot(box.left + across(x) * box.width - event.clientX,
      shape === "dots" ? box.top + down(value ?? 0) * box.height - event.clientY : 0));
    point(distances.indexOf(extent(distances)[0]));
  };
  const onkeydown = (event) => {
    const next = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: Infinity }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    point(next);
  };
  point(Infinity);
  return el("div.plot", {}, readout,
    el("div.marks", { "aria-hidden": "true" }, marks.toReversed().map((mark) => el("span", {}, brief(mark)))),
    el("div.area", { tabindex: 0, role: "img", "aria-label": `${title}. The arrow keys read each point.`, onpointermove: follow, onpointerdown: follow, onkeydown },
      marks.map((mark) => el(mark ? "hr" : "hr.zero", { style: { top: percent(down(mark)) } })),
      el("svg", { viewBox: "0 0 1000 1000", preserveAspectRatio: "none" }, drawing),
      cursor),
    el("div.ends", {}, el("span", {}, points[0].label), points.length > 1 && el("span", {}, points.at(-1).label)));
}
