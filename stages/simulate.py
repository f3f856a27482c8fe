"""Draw a table with a known effect.

Reads params.yaml.
Writes data/simulated.parquet.
"""

import equipoise

equipoise.run_stage("simulate")
