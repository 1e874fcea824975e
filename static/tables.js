// Sorting and CSV export for tables that fit on one page. The server does both for longer ones.
(() => {
  const orders = new Map();
  const tables = () => [...document.querySelectorAll("table[data-table]")];
  const text = (cell) => (cell.querySelector("select")?.selectedOptions[0] ?? cell).textContent.replace(/\s+/g, " ").trim();
  const collator = new Intl.Collator("en", { numeric: true });
  const sortKey = (cell) => cell.querySelector("time")?.dateTime ?? text(cell).replace(/(\d),(?=\d{3})/g, "$1");

  function button(label, name, className) {
    const made = Object.assign(document.createElement("button"), { type: "button", textContent: label, className });
    made.dataset[name] = "";
    return made;
  }

  function arrange(table) {
    const order = orders.get(table.dataset.table);
    for (const heading of table.tHead.querySelectorAll("th")) {
      if (!heading.querySelector("[data-sort]")) heading.replaceChildren(button(text(heading), "sort", "sort"));
      if (order?.column === heading.cellIndex) heading.setAttribute("aria-sort", order.sign > 0 ? "ascending" : "descending");
      else heading.removeAttribute("aria-sort");
    }
    if (!table.tFoot) {
      const cell = table.createTFoot().insertRow().insertCell();
      cell.colSpan = table.tHead.rows[0].cells.length;
      cell.append(button("CSV", "export", "btn btn-sm"));
    }
    if (!order) return;
    const rows = [...table.tBodies[0].rows];
    const key = (row) => sortKey(row.cells[order.column]);
    const sorted = rows.toSorted((a, b) => order.sign * collator.compare(key(a), key(b)));
    if (sorted.some((row, place) => row !== rows[place])) table.tBodies[0].append(...sorted);
  }

  // A cell that shows more than one thing, or rounds it, has its own value in data-value, and any others in data-also-NAME.
  function values(row, headings) {
    return new Map(headings.flatMap((heading) => {
      const cell = row.cells[heading.cellIndex];
      const shown = cell.querySelector("time")?.dateTime ?? text(cell);
      const own = cell.dataset.value ?? (cell.matches(".num") ? shown.replaceAll(",", "") : shown);
      const others = [...cell.attributes].filter(({ name }) => name.startsWith("data-also-"));
      const titled = ({ name, value }) => [name[10].toUpperCase() + name.slice(11).replaceAll("-", " "), value];
      return [[text(heading), own.replace(/\s+/g, " ").trim()], ...others.map(titled)];
    }));
  }

  function download(table) {
    if ("csv" in table.dataset) {
      const url = new URL(location);
      url.searchParams.set("export", "csv");
      return Object.assign(document.createElement("a"), { href: url, download: "" }).click();
    }
    const headings = [...table.tHead.querySelectorAll("th:not([data-not-exported])")];
    const rows = [...table.tBodies[0].rows].map((row) => values(row, headings));
    const columns = [...new Set([...headings.map(text), ...rows.flatMap((row) => [...row.keys()])])];
    // A terminal would obey these characters, so they are spelt out.
    const active = /[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
    const inert = (value) => value.replace(active, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
    // A leading quote keeps a spreadsheet from running the cell as a formula.
    const quoted = (value) => `"${inert(value).replace(/^[=+\-@\uff1d\uff0b\uff0d\uff20]/, "'$&").replaceAll('"', '""')}"`;
    const lines = [columns, ...rows.map((row) => columns.map((column) => row.get(column) ?? ""))].map((line) => line.map(quoted));
    const file = new Blob([lines.join("\r\n"), "\r\n"], { type: "text/csv" });
    Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: `${table.dataset.table}.csv` }).click();
  }

  document.addEventListener("click", ({ target }) => {
    const table = target.closest("table[data-table]");
    if (target.matches("[data-export]")) download(table);
    if (!target.matches("[data-sort]")) return;
    const column = target.parentElement.cellIndex;
    const before = orders.get(table.dataset.table);
    orders.set(table.dataset.table, { column, sign: before?.column === column ? -before.sign : 1 });
    arrange(table);
  });

  // The buttons are not in the server's HTML, so a refresh would remove them, and the focus with them.
  Idiomorph.defaults.callbacks.beforeNodeMorphed = (node) => !node.matches?.("table[data-table] > thead");
  Idiomorph.defaults.callbacks.beforeNodeRemoved = (node) => !node.matches?.("table[data-table] > tfoot");

  function prepare() {
    tables().forEach(arrange);
    // What scrolls sideways must be reachable by keyboard.
    for (const box of document.querySelectorAll(".table-responsive, .drawn")) {
      if (box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight + 1) box.tabIndex = 0;
    }
  }
  document.addEventListener("htmx:afterSettle", prepare);
  prepare();
})();

// The box in a table's header ticks every row.
document.addEventListener("change", ({target}) => {
  if (!target.matches("[data-tick-all]")) return;
  for (const box of target.closest("table").querySelectorAll("tbody [type=checkbox]:enabled")) box.checked = target.checked;
});
