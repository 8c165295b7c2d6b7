// The whole state is in the address, so that Back, Forward and a copied link all show what the boxes say.
// A scope is the position of a kind of task or of an aspect, or ALL. A verdict is a letter.
const ALL = DATA.scopes.length;
const PAIRS = new Map(DATA.pairs);
const NARROW = matchMedia("(max-width: 800px)"); // under this, the wide chart's names would be too small
const TASKS = [...document.querySelectorAll("details")];
const BOXES = [...document.querySelectorAll("select")];
const BY_SCORE = { sort: "score", order: "descending" };
const NO_VALUE = [null, "n/a"];
const TASK_VERDICTS = { w: [1, "wins"], n: [0, "no clear difference"], l: [-1, "loses"] };
const SCOPE_VERDICTS = { w: "beats", n: "shows no clear difference from", l: "loses to" };
const taskSortings = TASKS.map(() => BY_SCORE);

function readState() {
  const given = new URLSearchParams(location.hash.slice(1));
  const kind = given.get("kind");
  const rival = given.get("rival") ?? DATA.rival;
  const family = given.get("family");
  return {
    kind: DATA.scopes.includes(kind) ? kind : "all",
    family: DATA.rows.some((row) => row.family === family) ? family : "",
    rival: PAIRS.has(rival) ? rival : "",
    sort: given.get("sort") ?? BY_SCORE.sort,
    order: given.get("order") === "ascending" ? "ascending" : "descending",
  };
}

function change(news) {
  const address = new URLSearchParams({ ...readState(), ...news });
  history.pushState(null, "", `#${address}`);
  show();
}

function add(parent, tag, properties = {}) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  return parent.appendChild(element);
}

// Names may wrap after their separators, so that none need break inside a word.
function setBreakable(parent, text) {
  parent.replaceChildren();
  for (const piece of text.split(/(?<=[_:,])(?=\S)/)) {
    parent.append(piece);
    add(parent, "wbr");
  }
}

function isInScope(task, scope) {
  return DATA.tasks[task].scopes.includes(scope);
}

function recordOf(pair, scope) {
  const verdicts = [...pair.tasks].filter((_, task) => isInScope(task, scope));
  const count = (letter) => verdicts.filter((verdict) => verdict === letter).length;
  return { wins: count("w"), unclear: count("n"), losses: count("l") };
}

// Tables. A column is { key, title, cell(row, place) }, and a cell is [value, text] or [value, text, low, high].
// A first click sorts a column best first, which is upward if it `rises`.

const METHOD = { key: "method", title: "method", rises: true, cell: (row) => [row.name, row.name] };

function fill(table, columns, sorting, onSort) {
  const isKnown = columns.some((column) => column.key === sorting.sort);
  const { sort, order } = isKnown ? sorting : BY_SCORE;
  const sortedAt = columns.findIndex((column) => column.key === sort);
  const sign = order === "ascending" ? 1 : -1;
  const { family } = readState();
  const lines = DATA.rows
    .map((row, place) => ({ row, cells: columns.map((column) => column.cell(row, place)) }))
    .filter(({ row }) => !family || row.family === family);
  lines.sort((one, other) => compare(one.cells[sortedAt], other.cells[sortedAt], sign));

  const focusedKey = table.contains(document.activeElement) ? document.activeElement.value : null;
  table.replaceChildren();
  addHeadings(table, columns, { sort, order }, onSort);
  addGroups(table, columns, lines);
  // Focus comes last: it lays out the page, which would lose its place if the table were still empty.
  const focused = [...table.querySelectorAll("button")].find((button) => button.value === focusedKey);
  focused?.focus({ preventScroll: true });
}

// A cell without a value is last in either order.
function compare([one], [other], sign) {
  if (one === null && other === null) return 0;
  if (one === null) return 1;
  if (other === null) return -1;
  if (typeof one === "string") return sign * one.localeCompare(other);
  return sign * (one - other);
}

function addHeadings(table, columns, { sort, order }, onSort) {
  const line = add(add(table, "thead"), "tr");
  for (const column of columns) {
    const heading = add(line, "th", { className: column === METHOD ? "method" : "" });
    const isSorted = column.key === sort;
    if (isSorted) heading.setAttribute("aria-sort", order);
    const willRise = isSorted ? order === "descending" : column.rises;
    const next = { sort: column.key, order: willRise ? "ascending" : "descending" };
    add(heading, "button", { textContent: column.title, value: column.key, onclick: () => onSort(next) });
    if (column.hasBar) add(line, "th");
  }
}

function addGroups(table, columns, lines) {
  const colSpan = table.rows[0].cells.length;
  const range = barRange(columns, lines);
  for (const group of DATA.groups) {
    const members = lines.filter(({ row }) => row.group === group);
    if (members.length === 0) continue;
    const body = add(table, "tbody");
    const heading = add(add(body, "tr"), "th", { colSpan });
    add(heading, "span", { textContent: group });
    for (const member of members) addLine(body, columns, member, range);
  }
}

function addLine(body, columns, { row, cells }, range) {
  const line = add(body, "tr", { className: row.isOwn ? "own" : "" });
  for (const [place, column] of columns.entries()) {
    const [, text] = cells[place];
    if (column === METHOD) addName(line, text);
    else add(line, "td", { textContent: text });
    if (column.hasBar) drawBar(add(line, "td"), cells[place], range);
  }
}

// A long name wraps. Cutting it short would hide its settings and its marks.
function addName(line, name) {
  const cell = add(line, "td", { className: "method" });
  setBreakable(add(cell, "div", { className: "name" }), name);
}

function barRange(columns, lines) {
  const barAt = columns.findIndex((column) => column.hasBar);
  const ends = barAt < 0 ? [] : lines.flatMap(({ cells }) => cells[barAt].slice(2));
  return { least: Math.min(0, ...ends), most: Math.max(0, ...ends) };
}

function drawBar(parent, [value, , low, high], { least, most }) {
  if (value === null) return;
  const span = most - least || 1;
  const percent = (position) => (100 * (position - least)) / span;
  const bar = add(parent, "div", { className: "bar" });
  const zero = add(bar, "span", { className: "zero" });
  const interval = add(bar, "span", { className: "interval" });
  const point = add(bar, "span", { className: "point" });
  zero.style.left = `${percent(0)}%`;
  interval.style.left = `${percent(low)}%`;
  interval.style.width = `${percent(high) - percent(low)}%`;
  point.style.left = `${percent(value)}%`;
}

// An unranked row has no pair.
function pairedCell(pairs, cellOfPair) {
  return (_, place) => (pairs[place] ? cellOfPair(pairs[place]) : NO_VALUE);
}

function standingColumns(scope, pairs) {
  const cellOf = (name) => (row) => row.scopes[scope][name];
  const columns = [METHOD, { key: "rank", title: "rank", rises: true, cell: cellOf("rank") }];
  if (pairs) {
    const gain = pairedCell(pairs, (pair) => pair.gains[scope]);
    const record = pairedCell(pairs, (pair) => recordCell(pair, scope));
    columns.push(
      { key: "gain", title: "gain", hasBar: true, cell: gain },
      { key: "record", title: "wins, unclear, losses", cell: record },
      { key: "score", title: "score", cell: cellOf("brief") },
    );
  } else {
    columns.push({ key: "score", title: "score", hasBar: true, cell: cellOf("score") });
  }
  const ofScopes = scope === ALL ? DATA.scopes.map(scopeColumn) : [];
  const isAspect = (column) => DATA.aspects.includes(column.title);
  columns.push(
    ...ofScopes.filter(isAspect),
    { key: "mean rank", title: "mean rank", rises: true, cell: cellOf("meanRank") },
    { key: "family", title: "family", rises: true, cell: (row) => [row.family, row.family] },
    { key: "seconds", title: "seconds", rises: true, cell: cellOf("seconds") },
    { key: "predict", title: "to predict", rises: true, cell: cellOf("predictSeconds") },
    { key: "failed", title: "failed or declined", rises: true, cell: cellOf("failed") },
    { key: "blow-ups", title: "blow-ups", rises: true, cell: cellOf("blowUps") },
    ...ofScopes.filter((column) => !isAspect(column)),
  );
  return columns;
}

function scopeColumn(name, scope) {
  return { key: `kind ${name}`, title: name, cell: (row) => row.scopes[scope].brief };
}

function recordCell(pair, scope) {
  const { wins, unclear, losses } = recordOf(pair, scope);
  return [wins - losses, `${wins}/${unclear}/${losses}`];
}

function taskColumns(task, pairs) {
  const cellOf = (name) => (row) => row.tasks[name][task];
  const isLowerBetter = DATA.tasks[task].better === "lower";
  const columns = [
    METHOD,
    { key: "score", title: "score", cell: cellOf("score") },
    { key: "error", title: "error: mean (sd)", rises: isLowerBetter, cell: cellOf("error") },
  ];
  if (pairs) {
    const verdict = pairedCell(pairs, (pair) => TASK_VERDICTS[pair.tasks[task]]);
    columns.push({ key: "verdict", title: "against the rival", cell: verdict });
  }
  columns.push(
    { key: "seconds", title: "seconds", rises: true, cell: cellOf("seconds") },
    { key: "failed", title: "failed or declined", rises: true, cell: cellOf("failed") },
  );
  return columns;
}

// The parts of the page.

function showSummaries(scope, rival) {
  const parent = document.getElementById("summaries");
  parent.replaceChildren();
  for (const summary of DATA.summaries) {
    const { place, cost } = summary.scopes[scope];
    const box = add(parent, "div", { className: "summary" });
    for (const text of [place, onRivals(summary, scope, rival), cost]) {
      if (text) setBreakable(add(box, "p"), text);
    }
  }
}

// While no other row is the rival, a row is compared with its neighbours.
function onRivals(summary, scope, rival) {
  const { name } = DATA.rows[summary.row];
  const pair = PAIRS.get(rival)?.[summary.row];
  if (pair && name !== rival) return onPair(rival, pair, scope);
  const { neighbours } = summary.scopes[scope];
  const sentences = neighbours.map(([neighbour, theirPair]) => onPair(neighbour, theirPair, scope));
  if (name === rival) sentences.unshift("It is the chosen rival.");
  return sentences.join(" ");
}

function onPair(rival, pair, scope) {
  const verdict = SCOPE_VERDICTS[pair.scopes[scope]];
  const where = scope === ALL ? "" : ` on ${DATA.scopes[scope]}`;
  const [, gain] = pair.gains[scope];
  const { wins, unclear, losses } = recordOf(pair, scope);
  const record = `${wins} won, ${losses} lost, ${unclear} with no clear difference`;
  return `It ${verdict} ${rival}${where}: its gain is ${gain}. Tasks: ${record}.`;
}

function showChart(scope) {
  const screen = NARROW.matches ? "narrow" : "wide";
  const chart = document.getElementById(`${screen}-${scope}`);
  document.getElementById("cost").replaceChildren(chart.content.cloneNode(true));
}

function showTask(task) {
  const { rival } = readState();
  const details = TASKS[task];
  setBreakable(details.querySelector(".verdict"), ownVerdict(task, rival));
  if (!details.open) return;
  const onSort = (sorting) => {
    taskSortings[task] = sorting;
    showTask(task);
  };
  fill(details.querySelector("table"), taskColumns(task, PAIRS.get(rival)), taskSortings[task], onSort);
}

// How the user's best row fares against the rival on a task.
function ownVerdict(task, rival) {
  const place = DATA.rows.findIndex((row) => row.isOwn && row.name !== rival);
  const pair = PAIRS.get(rival)?.[place];
  if (!pair) return "";
  const [, verdict] = TASK_VERDICTS[pair.tasks[task]];
  return ` · ${DATA.rows[place].name}: ${verdict}`;
}

function show() {
  const state = readState();
  const scope = state.kind === "all" ? ALL : DATA.scopes.indexOf(state.kind);
  const columns = standingColumns(scope, PAIRS.get(state.rival));
  for (const box of BOXES) box.value = state[box.id];
  showSummaries(scope, state.rival);
  document.getElementById("drawn").textContent = state.rival ? `each gain over ${state.rival}` : "each score";
  document.getElementById("unclear").hidden = !state.rival;
  fill(document.getElementById("standing"), columns, state, change);
  showChart(scope);
  for (const [task, details] of TASKS.entries()) {
    details.hidden = !isInScope(task, scope);
    showTask(task);
  }
}

// A browser leaves a focused element where it is if that is in the window, even under the boxes or the names.
function uncover({ target }) {
  if (target.matches("button:focus-visible, summary:focus-visible")) {
    target.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}

for (const text of document.querySelectorAll("code, .warning")) setBreakable(text, text.textContent);
for (const box of BOXES) box.onchange = () => change({ [box.id]: box.value });
for (const [task, details] of TASKS.entries()) details.ontoggle = () => showTask(task);
addEventListener("popstate", show);
addEventListener("pageshow", show);
addEventListener("focusin", uncover);
NARROW.onchange = show;
show();
