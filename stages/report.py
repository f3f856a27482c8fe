"""Write the report, with its tables and plots as files.

Reads params.yaml, .equipoise/artifacts/source, .equipoise/artifacts/verdict.json,
.equipoise/artifacts/effect.json, metrics/adjust.json, .equipoise/artifacts/titles.json,
.equipoise/artifacts/profile.json.
Writes reports/report.html, reports/summary.md, reports/tables, reports/figures, reports/plots,
reports/.contents.json, .equipoise/tally.json.
"""

import equipoise

equipoise.run_stage("report")
