"""Made-up reports for the renderers."""

from crux_contracts.findings import CellResult, Finding, Location, Report

HOSTILE = (
    "<script>alert(1)</script><img src=x onerror=alert(2)> ]]> \n::error::boo\n ##[error]boo a|b `c` [d](e) "
    "{0} \x1b[31mred \x9b2J \x07 \r \x00 \ud800 \u202e \uffff %0A 日本"
)
MEASURE = "crux-contracts measure --host box --profile a-profile-with-a-name-long-enough-to-pass-the-margin"


def cell(name, state="passed", *, host="box", verb="run", model="m.gguf"):
    verdict = {"passed": "GREEN", "failed": "RED", "missing": "MISSING"}[state]
    return CellResult(f"{verb}/{host}/{model or '-'}/{name}", state, verdict, host, verb, model)


def missing(result):
    place = Location("contract.yaml", 2, 10)
    return Finding("cell-missing", "no receipt", place, cell=result.id, hint=MEASURE, cause="no receipt")


def refused():
    """One cell in each state, an error that has no cell, and a warning."""
    cells = [cell("good"), cell("bad", "failed"), cell("absent", "missing")]
    findings = [
        Finding(
            "cell-red", "answered 5", Location("receipts.jsonl", 3, 7), cell=cells[1].id, hint="Mend it."
        ),
        missing(cells[2]),
        Finding("file-empty", "the file is empty", Location("my notes, é.yaml")),
        Finding("just-so", "an unplaced remark", severity="warning"),
    ]
    return Report(findings, cells, notes=["version 1.0, profile smoke"])


def hostile():
    """`HOSTILE` wherever a report holds text that a project or an engine chose."""
    result = CellResult(HOSTILE, "failed", "RED", HOSTILE, HOSTILE, HOSTILE)
    finding = Finding("cell-red", HOSTILE, Location(HOSTILE), cell=HOSTILE, hint=HOSTILE, cause=HOSTILE)
    other = Finding("cell-red", "::error::x", hint=f"``` crux-contracts {HOSTILE}", cause=HOSTILE)
    return Report([finding, other], [result], details={"reply": [HOSTILE]}, notes=[HOSTILE, "::error::note"])
