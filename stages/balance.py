"""Measure balance, and judge the design.

Reads params.yaml, .equipoise/artifacts/cohort.npz, .equipoise/artifacts/scores.npz,
.equipoise/artifacts/designs.npz.
Writes .equipoise/artifacts/verdict.json, .equipoise/artifacts/profile.json, metrics/balance.json.
"""

import equipoise

equipoise.run_stage("balance")
