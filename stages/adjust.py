"""Match or weight.

Reads params.yaml, .equipoise/artifacts/roster.npz, .equipoise/artifacts/cohort.npz,
.equipoise/artifacts/scores.npz.
Writes .equipoise/artifacts/designs.npz, data/units.parquet, data/links.parquet,
metrics/adjust.json.
"""

import equipoise

equipoise.run_stage("adjust")
