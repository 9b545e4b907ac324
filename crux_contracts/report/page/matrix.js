// Model by verb for each host. A filter hides tiles; it never changes what a tile counts.

const MOST_VERB_COLUMNS = 10;
const { names, cells: rows } = JSON.parse($("index").textContent);
const cells = rows.map(([id, state, verdict, host, verb, model, detail, ...causes]) => ({
  id,
  state: names[state],
  verdict: names[verdict],
  host: names[host],
  verb: names[verb],
  model: names[model],
  detail,
  causes,
}));
const tileKey = (verb, model) => `${verb}\0${model ?? ""}`;
const hosts = [...groupBy(cells, (cell) => cell.host)].map(([name, all]) => ({
  name,
  all,
  tiles: groupBy(all, (cell) => tileKey(cell.verb, cell.model)),
}));
let cause = null;

function tally(members) {
  const counts = { passed: 0, failed: 0, missing: 0 };
  for (const cell of members) counts[cell.state]++;
  return counts;
}

const told = (counts) =>
  Object.entries(counts)
    .filter(([, count]) => count)
    .map(([state, count]) => `${count.toLocaleString("en")} ${state}`)
    .join(", ");

function bar(counts) {
  const parts = Object.entries(counts).filter(([, count]) => count);
  return span("bar", parts.map(([state, count]) => el("i", { className: state, style: `flex-grow: ${count}` })));
}

function tile(members, listed, name, caption) {
  const counts = tally(members);
  const state = counts.failed ? "failed" : counts.missing ? "missing" : "passed";
  const label = `${name}: ${told(counts)}`;
  return el(
    "button",
    { type: "button", className: `tile ${state}`, tabIndex: -1, ariaLabel: label, title: label, onclick: () => openCells(listed) },
    span("glyph", GLYPHS[state]),
    caption ?? [span("score", `${counts.passed}/${members.length}`), counts.failed > 0 && span("bad", `${counts.failed} failed`), bar(counts)],
  );
}

function grid(host, shown) {
  const listed = groupBy(shown, (cell) => tileKey(cell.verb, cell.model));
  const verbs = [...new Set(shown.map((cell) => cell.verb))];
  const models = [...new Set(shown.map((cell) => cell.model))].sort(new Intl.Collator("en", { numeric: true }).compare);
  const at = (model, verb) => {
    const key = tileKey(verb, model);
    return el("td", {}, listed.has(key) && tile(host.tiles.get(key), listed.get(key), `${verb}, ${model}`));
  };
  const turned = verbs.length > MOST_VERB_COLUMNS && verbs.length > models.length;
  const [down, across] = turned ? [verbs, models] : [models, verbs];
  const head = el("tr", {}, el("td", {}), across.map((name) => el("th", { scope: "col" }, name)));
  const body = down.map((row) =>
    el("tr", {}, el("th", { scope: "row" }, row), across.map((column) => (turned ? at(column, row) : at(row, column)))),
  );
  return box("tiles scroll", el("table", {}, el("thead", {}, head), el("tbody", {}, body)));
}

function chips(host, shown) {
  const tiles = [...groupBy(shown, (cell) => cell.verb)].map(([verb, listed]) =>
    tile(host.tiles.get(tileKey(verb)), listed, verb, verb),
  );
  return [el("h4", {}, "Cells with no model"), box("tiles chips", tiles)];
}

function draw() {
  const state = document.querySelector('[name="state"]:checked').value;
  const words = $("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (cell) =>
    (state === "all" || cell.state === state) &&
    (cause === null || cell.causes.includes(cause)) &&
    words.every((word) => cell.id.toLowerCase().includes(word));
  let count = 0;
  const cards = hosts.flatMap((host) => {
    const shown = host.all.filter(matches);
    if (!shown.length) return [];
    count += shown.length;
    const kinds = groupBy(shown, (cell) => cell.model !== null);
    return box(
      "card host",
      el("header", {}, el("h3", {}, host.name), span("muted", told(tally(host.all)))),
      kinds.has(true) && grid(host, kinds.get(true)),
      kinds.has(false) && chips(host, kinds.get(false)),
    );
  });
  $("hosts").replaceChildren(...(count ? cards : [box("card empty", "No cell matches this filter.")]));
  for (const tiles of $("hosts").querySelectorAll(".tiles")) tiles.querySelector(".tile").tabIndex = 0;
  $("showing").textContent = `${count.toLocaleString("en")} of ${cells.length.toLocaleString("en")} cells`;
}

// Each table or row of chips is one tab stop, and the arrow keys move within it.
function neighbour(from, key) {
  const tiles = [...from.closest(".tiles").querySelectorAll(".tile")];
  const at = tiles.indexOf(from);
  const inOrder = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: tiles.length - 1 }[key];
  if (inOrder !== undefined) return tiles[inOrder] ?? from;
  const direction = { ArrowUp: -1, ArrowDown: 1 }[key];
  if (!direction) return null;
  const origin = from.getBoundingClientRect();
  const distance = (other) => {
    const { top, left } = other.getBoundingClientRect();
    const along = (top - origin.top) * direction;
    return along > origin.height / 2 ? along * 1000 + Math.abs(left - origin.left) : Infinity;
  };
  return tiles.reduce((best, other) => (distance(other) < distance(best) ? other : best), from);
}

function chooseCause(button) {
  cause = button ? Number(button.dataset.cause) : null;
  $("cause").hidden = !button;
  if (button) {
    $("cause").textContent = `${button.closest("details").querySelector(".rule").textContent} ✕`;
    document.querySelector('[name="state"]').checked = true;
    $("search").value = "";
  }
  draw();
  $("matrix").scrollIntoView();
  $("hosts").querySelector(".tile")?.focus({ preventScroll: true });
}

function openLinkedCell() {
  const id = new URLSearchParams(location.hash.slice(1)).get("cell");
  const cell = cells.find((each) => each.id === id);
  if (cell) openCells(hosts.find(({ name }) => name === cell.host).tiles.get(tileKey(cell.verb, cell.model)), cell);
}

if (cells.length) {
  $("progress")?.append(bar(tally(cells)));
  draw();
  for (const place of document.querySelectorAll("[data-cell]")) {
    const group = place.closest("details");
    const fill = () => group.open && !place.firstChild && showExample(place, cells.find(({ id }) => id === place.dataset.cell));
    group.addEventListener("toggle", fill);
    fill();
  }
  openLinkedCell();
  addEventListener("hashchange", openLinkedCell);
  $("matrix").addEventListener("input", draw);
  $("cause").addEventListener("click", () => chooseCause(null));
  for (const button of document.querySelectorAll("[data-cause]")) button.onclick = () => chooseCause(button);
  $("hosts").addEventListener("keydown", (event) => {
    const next = event.target.matches(".tile") && !event.altKey && neighbour(event.target, event.key);
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
  $("hosts").addEventListener("focusin", ({ target }) => {
    if (!target.matches(".tile")) return;
    target.closest(".tiles").querySelector('[tabindex="0"]').tabIndex = -1;
    target.tabIndex = 0;
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === $("search") || $("viewer").open) return;
    event.preventDefault();
    $("search").focus();
  });
}
