// A table that sorts, filters and pages the rows that it was given.

const pageRows = 100;
const longCell = 80;
const cellText = (value) => (value === null ? "NULL" : typeof value === "object" ? JSON.stringify(value) : String(value));

// Decimals and big integers come as strings. One with a leading zero is a code, not a number.
const isNumeric = (value) => typeof value === "number" || (typeof value === "string" && /^(-?((0|[1-9]\d*)(\.\d+)?|Infinity)|NaN)$/.test(value));

function holds(rows, column, test) {
  return rows.some((row) => row[column] !== null) && rows.every((row) => row[column] === null || test(row[column]));
}

// compareNumbers looks at the digits where floats cannot tell two values apart. NaN comes last.
function compareNumbers(a, b) {
  const [x, y] = [Number(a), Number(b)];
  if (x !== y) return x < y ? -1 : x > y ? 1 : Number.isNaN(x) - Number.isNaN(y);
  if (a === b || /[eI]/.test(`${a}${b}`)) return 0;
  const parts = [a, b].map((value) => `${value}.`.split("."));
  const places = Math.max(parts[0][1].length, parts[1][1].length);
  const [exactA, exactB] = parts.map(([whole, fraction]) => BigInt(whole + fraction.padEnd(places, "0")));
  return Number(exactA - exactB);
}

class Table {
  page = 0;
  filter = "";
  // order is {column, sign}, or undefined for the rows as they came.
  order;

  constructor(columns, rows) {
    Object.assign(this, { columns, all: rows, rows, element: el("div.pane") });
    this.numeric = columns.map((_, column) => holds(rows, column, isNumeric));
    this.draw();
  }

  sortBy(column) {
    const sign = this.order?.column === column ? this.order.sign : 0;
    this.order = sign === -1 ? undefined : { column, sign: sign ? -1 : 1 };
    this.arrange();
  }

  filterBy(text) {
    this.filter = text.toLowerCase();
    this.arrange();
  }

  arrange() {
    this.rows = this.all.filter((row) => !this.filter || row.some((value) => cellText(value).toLowerCase().includes(this.filter)));
    if (this.order) {
      const { column, sign } = this.order;
      const collate = new Intl.Collator("en").compare;
      const compare = this.numeric[column] ? compareNumbers : (a, b) => collate(cellText(a), cellText(b));
      this.rows.sort(({ [column]: a }, { [column]: b }) => (a === null || b === null ? (a === null) - (b === null) : sign * compare(a, b)));
    }
    this.page = 0;
    this.draw();
  }

  draw() {
    const first = this.page * pageRows;
    const shown = this.rows.slice(first, first + pageRows);
    const scrollLeft = this.element.firstChild?.scrollLeft ?? 0;
    redraw(this.element,
      el("div.scroll", { tabindex: 0, role: "region", "aria-label": "Rows" },
        el("table", {},
          el("thead", {}, el("tr", {}, this.columns.map((name, column) => this.heading(name, column)))),
          el("tbody", {}, shown.map((row) => el("tr", {}, row.map((value, column) => this.cell(value, column)))))),
        !shown.length && blank(this.all.length ? "No row matches the filter." : "No rows.")),
      (this.rows.length > pageRows || (this.filter && shown.length > 0)) && el("div.bar", {},
        el("p.note.grow", { role: "status" }, `${grouped(first + 1)}–${grouped(first + shown.length)} of ${grouped(this.rows.length)}${this.filter && " that match"}`),
        this.rows.length > pageRows && this.turner("Previous", -1),
        this.rows.length > pageRows && this.turner("Next", 1)));
    this.element.firstChild.scrollLeft = scrollLeft;
  }

  turner(label, step) {
    const page = this.page + step;
    const exists = page >= 0 && page * pageRows < this.rows.length;
    const turn = () => {
      if (exists) this.page = page;
      this.draw();
    };
    return button(label, turn, { "data-key": label, "aria-disabled": String(!exists) });
  }

  heading(name, column) {
    const sort = this.order?.column === column && (this.order.sign > 0 ? "ascending" : "descending");
    return el(this.numeric[column] ? "th.number" : "th", { scope: "col", "aria-sort": sort },
      button(name, () => this.sortBy(column), { "data-key": "sort" + column }));
  }

  cell(value, column) {
    const text = cellText(value);
    const isLong = text.length > longCell || text.includes("\n");
    return el(`td${this.numeric[column] ? ".number" : ""}${value === null ? ".null" : ""}`, {},
      isLong ? el("details", {}, el("summary", {}, text.slice(0, longCell)), el("pre", {}, text)) : text);
  }
}
