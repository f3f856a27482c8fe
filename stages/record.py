"""Log one MLflow run for this analysis. Fails if the estimate was withheld.

Reads params.yaml, .equipoise/artifacts/source, .equipoise/artifacts/verdict.json,
.equipoise/artifacts/effect.json, metrics/adjust.json, .equipoise/artifacts/titles.json,
metrics/balance.json, metrics/estimate.json, reports/report.html.
Writes .equipoise/receipt.json.
"""

import equipoise

equipoise.run_stage("record")
