// The page of the database's query. It never runs a statement: that might write.

const mostBars = 100;
const isDate = (value) => typeof value === "string" && /^\d{4}-\d\d(-\d\d([ T]\d\d:\d\d.*)?)?$/.test(value) && !Number.isNaN(instant(value));

// instant reads a server's date or time. One without a zone counts as UTC, where no hour is skipped.
function instant(text) {
  if (text.length <= 10) return Date.parse(text);
  const iso = text.replace(" ", "T").replace(/([+-]\d\d)$/, "$1:00");
  return Date.parse(/(Z|[+-]\d\d:\d\d)$/.test(iso) ? iso : iso + "Z");
}

// firstChoice plots the last measure against the first column that names its rows.
function firstChoice({ columns, numeric, all }) {
  const numbers = [...columns.keys()].filter((column) => numeric[column]);
  const y = numbers.findLast((column) => !/(^|_)id$/i.test(columns[column])) ?? numbers.at(-1);
  const x = [numeric.indexOf(false), columns.findIndex((_, column) => column !== y)].find((column) => column >= 0) ?? -1;
  const isSeries = all.length > mostBars || (all.length > 2 && holds(all, x, isDate));
  return { x, y, kind: isSeries ? "line" : "bars" };
}

function chartOf({ columns, numeric, rows }, { x, y, kind }) {
  const title = `${columns[y]} by ${columns[x] ?? "row"}`;
  const scale = numeric[x] ? Number : holds(rows, x, isDate) && instant;
  let points = rows.map((row, i) => ({
    x: !scale ? i : row[x] === null ? NaN : scale(row[x]),
    label: x < 0 ? `Row ${i + 1}` : cellText(row[x]),
    value: row[y] !== null && Number.isFinite(Number(row[y])) ? Number(row[y]) : null,
    text: cellText(row[y]),
  }));
  if (kind === "line") points = points.filter((point) => Number.isFinite(point.x)).sort((a, b) => a.x - b.x);
  if (!points.length) return [blank("No row to draw.")];
  if (kind === "bars") {
    return [barChart(title, points.slice(0, mostBars)),
      points.length > mostBars && el("p.note", {}, `The first ${mostBars} of ${count(points.length, "row")}, in the table's order.`)];
  }
  // A line through several values at one x would suggest an order that they do not have.
  const repeats = points.some((point, i) => point.x === points[i - 1]?.x);
  return [plot(title, points, repeats ? "dots" : "line"),
    points.length < rows.length && el("p.note", {}, `Left out, for want of a value in ${columns[x]}: ${count(rows.length - points.length, "row")}.`)];
}

function showQuery(text) {
  const { columns, rows, truncated, affected, note } = JSON.parse(text);
  const remark = note && el(truncated ? "p.note.cut" : "p.note", {}, note, truncated && " Sorting, the filter and the chart cover only what is here.");
  const changed = affected !== undefined && `${count(affected, "row")} changed`;
  if (!columns.length) return fill(main, blank(changed ? changed + "." : "The statement ran, and returned no columns."), remark);

  const table = new Table(columns, rows);
  const choice = { view: "table", ...firstChoice(table) };
  const [views, body] = [el("div"), el("div.pane")];
  const choose = (key) => (value) => {
    choice[key] = value;
    draw();
  };
  const named = columns.map((name, column) => [column, name]);
  function draw() {
    redraw(views, switcher("View", [["table", "Table"], ["chart", "Chart"]], choice.view, choose("view")));
    if (choice.view === "table") return fill(body, table.element);
    redraw(body,
      el("div.bar", {},
        chooser("Show", named.filter(([column]) => table.numeric[column]), choice.y, choose("y")),
        chooser("by", [...named, [-1, "(row number)"]], choice.x, choose("x")),
        chooser("as", [["bars", "bars"], ["line", "a plot"]], choice.kind, choose("kind"))),
      ...chartOf(table, choice));
  }
  const oninput = (event) => {
    table.filterBy(event.target.value);
    draw();
  };
  draw();
  fill(main,
    el("header.bar", {},
      el("h1.grow", {}, count(rows.length, "row"), " ", el("small", {}, [count(columns.length, "column"), changed, truncated && "cut short"].filter(Boolean).join(" · "))),
      rows.length > 10 && el("input", { type: "search", placeholder: "Filter", "aria-label": "Filter the rows", oninput }),
      choice.y !== undefined && views),
    body, remark);
}

host.start("quiver-query", showQuery);
