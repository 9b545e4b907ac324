from crux_contracts import api

report = api.gate("path/to/project", profile="smoke")
for finding in report.findings:
    print(finding.location, finding.rule, finding.message)
raise SystemExit(report.exit_code)
