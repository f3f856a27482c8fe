"""Estimate the effect. The outcomes are opened only if the verdict allows.

Reads params.yaml, .equipoise/artifacts/cohort.npz, .equipoise/artifacts/scores.npz,
.equipoise/artifacts/designs.npz, .equipoise/artifacts/verdict.json,
.equipoise/artifacts/outcomes.npz.
Writes .equipoise/artifacts/effect.json, metrics/estimate.json.
"""

import equipoise

equipoise.run_stage("estimate")
