// The data, and the small parts that every section is made of. Names from the program only ever become text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const style = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const tint = style("--tint");
const colourOf = (kernel) => `hsl(${(kernel * 137.5 + 30) % 360} 62% ${tint})`;
const sum = (list, value) => list.reduce((total, item) => total + value(item), 0);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child || child === 0) node.append(child);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const faint = (...children) => html("span", { class: "faint" }, ...children);
const link = (onclick, ...children) => html("button", { class: "link", onclick }, ...children);

const digits = (value) => Number(value.toPrecision(3)).toLocaleString("en", { maximumFractionDigits: 6 });
function scaled(value, base, units) {
  let unit = 0;
  for (; value >= base && unit < units.length - 1; ++unit) value /= base;
  return `${digits(value)} ${units[unit]}`;
}
const bytes = (count) => scaled(count, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const duration = (seconds) => scaled(seconds * 1e9, 1000, ["ns", "µs", "ms", "s"]);
const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
const count = (number) => Math.round(number).toLocaleString("en");
const clipped = (text, length) => (text.length > length ? text.slice(0, length - 1) + "…" : text);

// Attributes that show a text beside the pointer.
function withTip(text) {
  const tip = document.getElementById("tip");
  return {
    onmousemove(event) {
      tip.textContent = text();
      tip.hidden = false;
      tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8))}px`;
      tip.style.top = `${event.clientY + 14}px`;
    },
    onmouseleave: () => (tip.hidden = true),
  };
}

function sourceLine(number) {
  const { place, text } = data.lines[number];
  return html("div", { class: "source" }, html("span", { class: "faint", title: place }, place.split("/").pop()), html("code", {}, text));
}

function sourceLines(numbers, shown = 3) {
  const rest = numbers.slice(shown);
  const unfold = (event) => event.target.children.length === 1 && fill(event.target, {}, rest.map(sourceLine));
  return [numbers.slice(0, shown).map(sourceLine),
          rest.length > 0 && html("details", { ontoggle: unfold }, html("summary", {}, `${rest.length} more`))].flat();
}

const kernelName = (number) => `#${number} ${data.kernels[number].title}`;
const kernelLink = (number) =>
  link(() => (location.hash = `graph/${number}`),
       html("span", { class: "swatch", style: `background: ${colourOf(number)}` }), clipped(kernelName(number), 90));

// Rows come a page at a time. A column has a title, a cell(row), and a key(row) if it is a number to sort by.
function table(rows, columns, searchText) {
  const pageSize = 100;
  const body = html("tbody");
  const more = html("button", { onclick: addPage });
  const filter = html("input", { type: "search", placeholder: "Filter", "aria-label": "Filter", oninput: restart });
  let matching;
  function addPage() {
    for (const row of matching.slice(body.children.length, body.children.length + pageSize)) {
      body.append(html("tr", {}, columns.map((column) => html("td", column.key ? { class: "number" } : {}, column.cell(row)))));
    }
    more.hidden = body.children.length === matching.length;
    more.textContent = `Show more of the other ${count(matching.length - body.children.length)}`;
  }
  function restart() {
    const wanted = filter.value.toLowerCase();
    matching = rows.filter((row) => !wanted || searchText(row).toLowerCase().includes(wanted));
    body.replaceChildren();
    addPage();
  }
  const sortBy = (key) => () => {
    rows.sort((a, b) => key(b) - key(a));
    restart();
  };
  const heading = ({ title, key }) => (key ? html("th", { class: "number" }, link(sortBy(key), title)) : html("th", {}, title));
  restart();
  return [html("div", { class: "tools" }, filter), html("table", {}, html("thead", {}, html("tr", {}, columns.map(heading))), body),
          html("p", {}, more)];
}

const lineText = (number) => `${data.lines[number].place} ${data.lines[number].text}`;
