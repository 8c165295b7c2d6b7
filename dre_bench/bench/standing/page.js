// The whole state is in the address, so that Back, Forward and a copied link all show what the boxes say.
// A cell is { text, value }. A scope is a kind of task, or last all of them.
const PAIRS = new Map(DATA.pairs);
const NARROW = matchMedia("(max-width: 620px)");
const VERDICTS = ["loses", "ties", "wins"];
const TASKS = [...document.querySelectorAll("details")];

function readState() {
  const given = new URLSearchParams(location.hash.slice(1));
  const rival = given.get("rival") ?? DATA.rival;
  return {
    kind: DATA.scopes.includes(given.get("kind")) ? given.get("kind") : "all",
    rival: PAIRS.has(rival) ? rival : "",
    sort: given.get("sort") ?? "score",
    order: given.get("order") === "ascending" ? "ascending" : "descending",
  };
}

function change(news) {
  history.pushState(null, "", `#${new URLSearchParams({ ...readState(), ...news })}`);
  show();
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function drawBar(cell, [value, low, high], [least, most]) {
  const bar = add(cell, "div", { className: "bar" });
  const at = (x) => (100 * (x - least)) / (most - least || 1);
  add(bar, "span", { className: "zero" }).style.left = `${at(0)}%`;
  add(bar, "span", { className: "interval" }).style.cssText = `left: ${at(low)}%; width: ${at(high) - at(low)}%`;
  add(bar, "span", { className: "point" }).style.left = `${at(value)}%`;
}

// A column is { title, cell(row, place) }. A first click sorts it best first, which is upward if it `rises`.
function fill(table, columns, { sort, order }, onSort) {
  const sorted = columns.find((column) => column.title === sort) ?? columns.find((column) => column.title === "score");
  if (sorted.title !== sort) order = "descending";
  const focused = table.contains(document.activeElement) && document.activeElement.textContent;
  table.replaceChildren();
  const headings = add(add(table, "thead"), "tr");
  for (const column of columns) {
    const heading = add(headings, "th", { className: column.title === "method" ? "method" : "" });
    if (column === sorted) heading.setAttribute("aria-sort", order);
    const rises = column === sorted ? order === "descending" : column.rises;
    const onclick = () => onSort({ sort: column.title, order: rises ? "ascending" : "descending" });
    const button = add(heading, "button", { textContent: column.title, onclick });
    if (column.title === focused) button.focus({ preventScroll: true });
    if (column.hasBar) add(headings, "th");
  }
  const lines = DATA.rows.map((row, place) => ({ row, cells: columns.map((column) => column.cell(row, place)) }));
  const [at, sign] = [columns.indexOf(sorted), order === "ascending" ? 1 : -1];
  lines.sort(({ cells: { [at]: a } }, { cells: { [at]: b } }) => {
    if (sorted.title === "method") return sign * a.text.localeCompare(b.text);
    return a.value === null || b.value === null ? (a.value === null) - (b.value === null) : sign * (a.value - b.value);
  });
  const ends = lines.flatMap(({ cells }) => cells.flatMap((cell, x) => (columns[x].hasBar ? cell.bar : [])));
  for (const [group, title] of DATA.groups.entries()) {
    const members = lines.filter(({ row }) => row.group === group);
    if (!members.length) continue;
    const body = add(table, "tbody");
    add(add(add(body, "tr"), "th", { colSpan: headings.cells.length }), "span", { textContent: title });
    for (const { row, cells } of members) {
      const line = add(body, "tr", { className: row.isOwn ? "own" : "" });
      for (const [x, { text, bar }] of cells.entries()) {
        add(line, "td", x === 0 ? { textContent: text, title: text, className: "method" } : { textContent: text });
        if (columns[x].hasBar) drawBar(add(line, "td"), bar, [Math.min(0, ...ends), Math.max(0, ...ends)]);
      }
    }
  }
}

const METHOD = { title: "method", rises: true, cell: (row) => ({ text: row.name }) };

function standingColumns(scope, pairs) {
  const of = (title, name, rises) => ({ title, rises, cell: (row) => row.scopes[scope][name] });
  const score = ({ scopes: { [scope]: own } }) => ({ ...own.score, text: own.score.text + (own.designed ? "°" : "") });
  const kinds = DATA.scopes.slice(0, -1).map((title, kind) => ({ title, cell: (row) => row.scopes[kind].brief }));
  const paired = [
    { title: "gain", hasBar: true, cell: (_, place) => pairs[place].gains[scope] },
    { title: "wins / ties / losses", cell: (_, place) => pairs[place].records[scope] },
  ];
  return [
    METHOD,
    of("rank", "rank", true),
    ...(pairs ? paired : []),
    pairs ? of("score", "brief") : { title: "score", hasBar: true, cell: score },
    ...(scope === kinds.length ? kinds : []),
    of("seconds", "seconds", true),
    of("failed or declined", "failed", true),
    of("blow-ups", "blowUps", true),
  ];
}

function showTask(task, sorting = { sort: "score", order: "descending" }) {
  const { rival } = readState();
  const pairs = PAIRS.get(rival);
  const verdict = (_, place) => ({ value: pairs[place].verdicts[task], text: VERDICTS[pairs[place].verdicts[task] + 1] });
  const own = DATA.rows.findIndex((row) => row.isOwn && row.name !== rival);
  TASKS[task].querySelector(".verdict").textContent = pairs && own >= 0 ? ` · ${DATA.rows[own].name} ${verdict(0, own).text}` : "";
  if (!TASKS[task].open) return;
  const of = (title, name, rises) => ({ title, rises, cell: (row) => row.tasks[task][name] });
  const columns = [
    METHOD,
    of("score", "score"),
    of("error: mean (sd)", "error", true),
    ...(pairs ? [{ title: "against the rival", cell: verdict }] : []),
    of("seconds", "seconds", true),
    of("failed or declined", "failed", true),
  ];
  fill(TASKS[task].querySelector("table"), columns, sorting, (next) => showTask(task, next));
}

function show() {
  const state = readState();
  const scope = DATA.scopes.indexOf(state.kind);
  for (const name of ["kind", "rival"]) document.getElementById(name).value = state[name];
  document.getElementById("drawn").textContent = state.rival ? `each gain over ${state.rival}` : "each score";
  fill(document.getElementById("standing"), standingColumns(scope, PAIRS.get(state.rival)), state, change);
  const chart = document.getElementById(`${NARROW.matches ? "narrow" : "wide"}-${scope}`);
  document.getElementById("cost").replaceChildren(chart.content.cloneNode(true));
  for (const [task, details] of TASKS.entries()) {
    details.hidden = state.kind !== "all" && details.dataset.kind !== state.kind;
    showTask(task);
  }
}

for (const name of ["kind", "rival"]) document.getElementById(name).onchange = (event) => change({ [name]: event.target.value });
for (const [task, details] of TASKS.entries()) details.ontoggle = () => showTask(task);
for (const event of ["popstate", "pageshow"]) addEventListener(event, show);
NARROW.onchange = show;
show();
