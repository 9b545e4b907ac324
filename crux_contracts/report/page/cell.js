// The viewer: one cell in full, beside the other cells of its tile.

const OUTCOMES = { right: "passed", wrong: "failed", "no answer": "failed", "not accepted": "failed" };
const WORST_FIRST = { failed: 0, missing: 1, passed: 2 };

let poolLines;
const pooled = (number) => JSON.parse((poolLines ??= $("pool").textContent.split("\n"))[number]);

const part = (title, ...children) => el("section", {}, el("h4", {}, title), children);
const pairs = (entries) => el("dl", {}, entries.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));

function replyText([same, rest]) {
  if (rest === undefined) return el("pre", { className: same ? "reply" : "reply muted" }, same || "(empty)");
  const word = rest.match(/^\s*\S{0,24}/u)[0];
  const mark = el("mark", { title: "First difference", className: rest ? "" : "end" }, word);
  return el("pre", { className: "reply" }, same, mark, rest.slice(word.length));
}

// Every second part differs from the other side.
function markedText(parts) {
  const pieces = parts.map((text, at) => (at % 2 ? el("mark", { className: text ? "" : "gap" }, text) : text));
  return el("pre", { className: "reply" }, pieces);
}

const folded = (title, text) => el("details", {}, el("summary", {}, title), el("pre", {}, text));

function answerCard(answer, position, said) {
  const facts = Object.entries({ ...(answer.device && { device: answer.device }), ...answer.facts });
  return box(
    "answer",
    el(
      "header",
      {},
      el("b", {}, answer.engine),
      position === 0 && span("muted", "subject"),
      answer.is_previous && span("muted", "previous release"),
      answer.is_baseline && answer.engine !== "baseline" && span("muted", "baseline"),
      span(`badge ${OUTCOMES[answer.outcome] ?? "missing"}`, answer.outcome),
    ),
    answer.text && replyText(answer.text),
    answer.received && markedText(answer.received),
    answer.why && !(position === 0 && said(answer.why)) && el("p", { className: "why" }, answer.why),
    facts.length > 0 && pairs(facts),
    answer.stderr && folded("stderr", answer.stderr),
    // A receipt holds no path of a machine, so this is a record and not a command to paste.
    answer.command && folded("how it was started", answer.command),
  );
}

function contrastCards(both) {
  const card = (title, at) => box(`side ${title.toLowerCase()}`, el("b", {}, title), markedText(both[at]));
  return box("answers", ["Expected", "Received"].map(card));
}

function findingNote(finding) {
  return box(
    `finding ${finding.severity}`,
    el("p", {}, el("code", { className: "rule" }, finding.rule), " ", finding.message),
    finding.hint && el("p", { className: "muted" }, prose(finding.hint)),
  );
}

// What a cell sent and got. Both the viewer and the list of causes show it.
function evidence(detail) {
  const owed = pooled(detail.owed);
  const findings = detail.findings.map(pooled);
  const said = (text) => findings.some(({ message }) => message.includes(text));
  const answers = detail.answers.map((number, at) => answerCard(pooled(number), at, said));
  const block = (text) => box("prompt", el("pre", {}, text));
  const turns = owed.prompt.map(([role, text]) => [role, el("pre", {}, text)]);
  return [
    detail.contrast && contrastCards(detail.contrast),
    detail.reasons.map((reason) => !said(reason) && el("p", { className: "muted" }, reason)),
    turns.length > 0
      ? part("Prompt", box("prompt", pairs(turns)), detail.request && folded("Request body", detail.request))
      : detail.request && part("Request", block(detail.request)),
    detail.dictated && part("The model wrote", block(detail.dictated)),
    part("What was seen", answers.length ? box("answers", answers) : "No receipt."),
    detail.differences.length > 0 && part("First difference", detail.differences.map((text) => el("p", {}, text))),
    part("What it must show", el("p", {}, prose(owed.mustShow))),
    detail.start && part("Start the server", commandLine(detail.start)),
    detail.repeat && part("Repeat it", commandLine(detail.repeat)),
  ];
}

function showExample(place, cell) {
  const title = el("p", { className: "muted" }, el("code", {}, cell.id));
  place.replaceChildren(box("", title, evidence(pooled(cell.detail))));
}

let shownHash;

function showCell(cell) {
  const detail = pooled(cell.detail);
  const owed = pooled(detail.owed);
  const verdict = span(`badge ${cell.state}`, `${GLYPHS[cell.state]} ${cell.verdict}`);
  const content = [
    el("h3", { id: "cell-title" }, verdict, " ", el("code", {}, cell.id)),
    detail.findings.map(pooled).map(findingNote),
    evidence(detail),
    part(
      "Why it is owed",
      pairs(
        [
          ["because", prose(owed.because)],
          ["owed at", owed.by && el("code", {}, owed.by)],
          ["receipt", detail.receipt && el("code", {}, detail.receipt)],
        ].filter(([, value]) => value),
      ),
    ),
  ];
  $("cell").replaceChildren(box("", content));
  $("cell").scrollTop = 0;
  history.replaceState(null, "", `#cell=${encodeURIComponent(cell.id)}`);
  shownHash = location.hash;
}

// The parts of an id that tell a cell from its siblings.
function shortNames(cells) {
  const ids = cells.map((cell) => cell.id.split("/"));
  const varies = ids[0].map((word, at) => ids.some((id) => id[at] !== word));
  return ids.map((id) => id.filter((_, at) => varies[at] ?? true).join(" / ") || id.join("/"));
}

function openCells(cells, first) {
  const sorted = [...cells].sort((a, b) => WORST_FIRST[a.state] - WORST_FIRST[b.state]);
  const names = shortNames(sorted);
  const options = sorted.map((cell, at) => {
    const properties = { type: "button", role: "option", ariaSelected: "false", tabIndex: -1, title: cell.id };
    const option = el("button", properties, span(`glyph ${cell.state}`, GLYPHS[cell.state]), names[at]);
    option.ariaLabel = `${names[at]}, ${cell.state}`;
    option.addEventListener("click", () => {
      const previous = $("siblings").querySelector('[aria-selected="true"]');
      if (previous) Object.assign(previous, { ariaSelected: "false", tabIndex: -1 });
      Object.assign(option, { ariaSelected: "true", tabIndex: 0 }).focus();
      showCell(cell);
    });
    return option;
  });
  $("siblings").replaceChildren(el("div", { role: "presentation" }, options));
  $("siblings").hidden = cells.length === 1;
  if (!$("viewer").open) $("viewer").showModal();
  options[Math.max(sorted.indexOf(first), 0)].click();
  if (cells.length === 1) $("cell").focus();
}

$("siblings").addEventListener("keydown", (event) => {
  const { previousElementSibling, nextElementSibling, parentElement } = event.target;
  const moves = {
    ArrowUp: previousElementSibling,
    ArrowDown: nextElementSibling,
    Home: parentElement.firstElementChild,
    End: parentElement.lastElementChild,
  };
  if (!(event.key in moves)) return;
  event.preventDefault();
  moves[event.key]?.click();
});
$("close").addEventListener("click", () => $("viewer").close());
$("viewer").addEventListener("mousedown", ({ target }) => target === $("viewer") && $("viewer").close());
// This event comes late, by when a link may have put another cell into the address.
$("viewer").addEventListener("close", () => {
  if ($("viewer").open || location.hash !== shownHash) return;
  history.replaceState(null, "", location.href.split("#")[0]);
});
