"""Read and validate the table, and part the cohort from its outcomes.

Reads params.yaml, the table in data.path.
Writes .equipoise/artifacts/source, .equipoise/artifacts/roster.npz,
.equipoise/artifacts/cohort.npz, .equipoise/artifacts/outcomes.npz,
.equipoise/artifacts/titles.json.
"""

import equipoise

equipoise.run_stage("prepare")
