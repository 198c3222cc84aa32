// The page of the workspace's get_usage. Another grouping or period is another call.

const dayMillis = 86_400_000;
const mostPages = 25;
const measures = [["calls", "Calls"], ["errors", "Errors"], ["ms", "Time"]];
// input is that of the call that gave items. It keeps a hosted workspace's address.
const usage = { input: {}, items: [], more: false, measure: "calls", view: "chart", asked: 0 };

function duration(ms) {
  const [size, unit] = [[3_600_000, "h"], [60_000, "min"], [1000, "s"]].find(([size]) => ms >= size) ?? [1, "ms"];
  return `${(ms / size).toLocaleString("en", { maximumFractionDigits: 1 })} ${unit}`;
}

function pointOf(item) {
  const { measure } = usage;
  const calls = grouped(item.calls) + (item.errors ? ` (${grouped(item.errors)} failed)` : "");
  return {
    label: item.group, value: item[measure], part: measure !== "ms" && item.errors,
    text: { calls, errors: grouped(item.errors), ms: `${grouped(item.ms)} ms` }[measure],
  };
}

// everyDay fills in the days without calls. The period ends today, or for an old result as soon as it must have.
function everyDay(items, days) {
  const known = new Map(items.map((item) => [Date.parse(item.group) / dayMillis, item]));
  let [first, last] = extent([...known.keys()]);
  if (!usage.more) {
    last = Math.max(last, Math.min(Math.floor(Date.now() / dayMillis), first + days - 1));
    first = Math.min(first, last - days + 1);
  }
  return Array.from({ length: last - first + 1 }, (_, x) => ({
    x, ...pointOf(known.get(first + x) ?? { group: new Date((first + x) * dayMillis).toISOString().slice(0, 10), calls: 0, errors: 0, ms: 0 }),
  }));
}

function picture(by, days) {
  const { items, measure, view } = usage;
  if (view === "table") return new Table([by, "calls", "errors", "ms"], items.map((item) => [item.group, item.calls, item.errors, item.ms])).element;
  const title = `${measure === "ms" ? "milliseconds" : measure} by ${by}`;
  return by === "day" ? plot(title, everyDay(items, days), "columns") : barChart(title, items.map(pointOf).sort((a, b) => b.value - a.value));
}

async function load(changes) {
  const asked = ++usage.asked;
  const input = { ...usage.input, ...changes, cursor: undefined, limit: 200 };
  main.ariaBusy = "true";
  let error;
  try {
    const items = [];
    let cursor;
    for (let pages = 0; pages < mostPages && (cursor || !pages); pages++) {
      const page = JSON.parse(await host.call("get_usage", { ...input, cursor }));
      items.push(...page.items);
      cursor = page.next_cursor;
    }
    if (asked === usage.asked) Object.assign(usage, { input, items, more: Boolean(cursor) });
  } catch (thrown) {
    error = thrown.message;
  }
  if (asked === usage.asked) drawUsage(error);
}

function drawUsage(error) {
  const { items, more } = usage;
  const [by, days] = [usage.input.by || "day", usage.input.days || 30];
  const total = (measure) => items.reduce((sum, item) => sum + item[measure], 0);
  const choose = (key) => (value) => {
    usage[key] = value;
    drawUsage();
  };
  const periods = [...new Set([1, 7, 30, 90, 366, days])].sort((a, b) => a - b).map((n) => [n, count(n, "day")]);
  main.ariaBusy = "false";
  redraw(main,
    el("header.bar", {},
      el("h1.grow", {}, "Usage ", !host.canCall && el("small", {}, `by ${by} · last ${count(days, "day")}`)),
      host.canCall && chooser("By", ["day", "member", "tool"].map((name) => [name, name]), by, (by) => load({ by })),
      host.canCall && chooser("Last", periods, days, (days) => load({ days })),
      items.length > 0 && switcher("View", [["chart", "Chart"], ["table", "Table"]], usage.view, choose("view"))),
    error && failure(error),
    items.length > 0 && el("div.totals", { role: "group", "aria-label": "What the chart shows" }, measures.map(([measure, name]) =>
      button([el("span", {}, name), el("b", {}, (measure === "ms" ? duration : grouped)(total(measure)))], () => choose("measure")(measure),
        { "aria-pressed": String(measure === usage.measure), "data-key": measure }))),
    items.length ? picture(by, days) : blank(`No calls in the last ${count(days, "day")}.`),
    more && el("div.bar", {},
      el("p.note.cut", {}, `These are only ${count(items.length, by)}, and so are the totals.`),
      host.canCall && items.length < mostPages * 200 && button("Load all", () => load({}))));
}

host.start("quiver-usage", (text, input) => {
  const page = JSON.parse(text);
  Object.assign(usage, { input, items: page.items, more: Boolean(page.next_cursor || input.cursor), asked: usage.asked + 1 });
  drawUsage();
});
