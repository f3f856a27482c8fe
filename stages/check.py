"""Validate params.yaml before any work, and stamp the environment.

Reads params.yaml.
Writes .equipoise/environment.json, .equipoise/library.
"""

import equipoise

equipoise.run_stage("check")
