"""Fit the propensity score.

Reads params.yaml, .equipoise/artifacts/cohort.npz.
Writes .equipoise/artifacts/scores.npz.
"""

import equipoise

equipoise.run_stage("propensity")
