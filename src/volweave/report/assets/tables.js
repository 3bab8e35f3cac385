// Tables that sort and filter. Cells are set as text, never as markup.
"use strict";

const ROWS_AT_ONCE = 200;
const LONG_TEXT = 40; // characters, beyond which a cell wraps

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A target is an expiry's place in the menu, and for a quote also its strike and its vol.
function leadTo(target) {
  document.dispatchEvent(new CustomEvent("lead", { detail: target }));
}

function cellText(column, row) {
  const value = column.values[row];
  if (value === null) return "";
  if (column.decimals === null) return String(value);
  const digits = { minimumFractionDigits: column.decimals, maximumFractionDigits: column.decimals };
  column.format ??= new Intl.NumberFormat("en-US", { ...digits, signDisplay: "negative" });
  return column.format.format(value);
}

// Empty cells come last in either direction.
function byColumn(column, direction) {
  const keys = column.order ?? column.values;
  return (one, other) => {
    const [a, b] = [keys[one], keys[other]];
    if (a === null || b === null) return (a === null) - (b === null);
    return direction * ((a > b) - (a < b));
  };
}

class Listing {
  constructor(holder) {
    Object.assign(this, JSON.parse(holder.querySelector("script").textContent));
    this.rows = this.columns[0].values.map((_, row) => row);
    this.limit = ROWS_AT_ONCE;
    this.headers = this.columns.map((column) => this.header(column));
    this.body = element("tbody");
    this.more = element("button", { textContent: "Show more", onclick: () => this.show(5 * this.limit) });
    if (this.filter !== null) holder.append(this.controls());
    const table = element("table", {}, element("thead", {}, element("tr", {}, ...this.headers)), this.body);
    holder.append(element("div", { className: "table" }, table), this.more);
    document.addEventListener("chosen", (event) => this.highlight(event.detail));
    this.show();
  }

  header(column) {
    const button = element("button", { className: "link", textContent: column.title });
    const header = element("th", { className: column.is_text ? "text" : "" }, button);
    header.onclick = () => {
      const isRising = header.getAttribute("aria-sort") !== "ascending";
      this.headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", isRising ? "ascending" : "descending");
      this.rows.sort(byColumn(column, isRising ? 1 : -1));
      this.show();
    };
    return header;
  }

  controls() {
    this.kinds = this.columns.find((column) => column.title === this.filter).values;
    const counts = new Map();
    this.kinds.forEach((kind) => counts.set(kind, (counts.get(kind) ?? 0) + 1));
    const options = [...counts].map(([kind, count]) => new Option(`${kind} (${count.toLocaleString("en-US")})`, kind));
    this.menu = element("select", { ariaLabel: this.filter }, new Option("All", ""), ...options);
    this.search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search" });
    this.menu.onchange = this.search.oninput = () => this.show();
    this.count = element("output");
    return element("div", { className: "controls" }, this.menu, this.search, this.count);
  }

  matching() {
    if (this.filter === null) return this.rows;
    const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const rows = this.rows.filter((row) => !this.menu.value || this.kinds[row] === this.menu.value);
    if (!words.length) return rows;
    const textOf = (row) => this.columns.map((column) => cellText(column, row)).join(" ");
    this.texts ??= this.kinds.map((_, row) => textOf(row).toLowerCase());
    return rows.filter((row) => words.every((word) => this.texts[row].includes(word)));
  }

  line(row) {
    const cells = this.columns.map((column) => {
      const text = cellText(column, row);
      const cell = element("td", { textContent: text, className: column.is_text ? "text" : "" });
      cell.classList.toggle("long", text.length > LONG_TEXT);
      return cell;
    });
    const line = element("tr", { className: this.levels?.[row] ?? "", target: this.targets?.[row] }, ...cells);
    if (line.target) {
      line.classList.add("leads");
      line.onclick = () => leadTo(line.target);
      // A button, so that the keyboard reaches the row too.
      cells[0].replaceChildren(element("button", { className: "link", textContent: cells[0].textContent }));
    }
    return line;
  }

  show(limit = ROWS_AT_ONCE) {
    const rows = this.matching();
    this.limit = limit;
    this.body.replaceChildren();
    rows.slice(0, limit).forEach((row) => this.body.append(this.line(row)));
    this.more.hidden = rows.length <= limit;
    const [shown, all] = [Math.min(limit, rows.length), rows.length].map((count) => count.toLocaleString("en-US"));
    if (this.count) this.count.value = `Showing ${shown} of ${all}`;
    this.highlight(this.chosen);
  }

  highlight(expiry) {
    this.chosen = expiry;
    for (const line of this.body.rows) {
      line.classList.toggle("chosen", line.target?.length === 1 && line.target[0] === expiry);
    }
  }
}

document.querySelectorAll(".listing").forEach((holder) => new Listing(holder));
for (const link of document.querySelectorAll("[data-target]")) {
  link.onclick = () => leadTo(JSON.parse(link.dataset.target));
}
