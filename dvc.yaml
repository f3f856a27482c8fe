# Your own stages can go in this file too. Only `estimate` reads the outcomes: the design is blind.
# .equipoise/library links to the installed package, so an edit or upgrade reruns `check`.
# Each command falls back to `python` if no `python3` has the package, as on Windows.
stages:
  check:
    cmd: python3 -c "import equipoise" && exec python3 stages/check.py || python stages/check.py
    deps:
      - stages/check.py
      - params.yaml
    outs:
      - .equipoise/environment.json:
          cache: false
          persist: true
      - .equipoise/library:
          cache: false
          persist: true
  simulate:
    cmd: python3 -c "import equipoise" && exec python3 stages/simulate.py || python stages/simulate.py
    deps:
      - stages/simulate.py
      - .equipoise/environment.json
    params:
      - seed
      - simulate
    outs:
      - data/simulated.parquet
      - .equipoise/signatures/simulate.json
  prepare:
    cmd: python3 -c "import equipoise" && exec python3 stages/prepare.py || python stages/prepare.py
    deps:
      - stages/prepare.py
      - .equipoise/environment.json
      - ${data.path}
    params:
      - seed
      - data
      - cohort
      - method
      - match.exact
      - match.cutpoints
      - match.within
      - estimate.subgroups
      - report.min_cell
      - analyses
    outs:
      - .equipoise/artifacts/source
      - .equipoise/artifacts/roster.npz
      - .equipoise/artifacts/cohort.npz
      - .equipoise/artifacts/outcomes.npz
      - .equipoise/artifacts/titles.json
      - .equipoise/signatures/prepare.json
  propensity:
    cmd: python3 -c "import equipoise" && exec python3 stages/propensity.py || python stages/propensity.py
    deps:
      - stages/propensity.py
      - .equipoise/environment.json
      - .equipoise/artifacts/cohort.npz
    params:
      - seed
      - propensity
      - analyses
    outs:
      - .equipoise/artifacts/scores.npz
      - .equipoise/signatures/propensity.json
  adjust:
    cmd: python3 -c "import equipoise" && exec python3 stages/adjust.py || python stages/adjust.py
    deps:
      - stages/adjust.py
      - .equipoise/environment.json
      - .equipoise/artifacts/roster.npz
      - .equipoise/artifacts/cohort.npz
      - .equipoise/artifacts/scores.npz
    params:
      - estimand
      - method
      - match
      - weight
      - propensity.terms
      - analyses
    outs:
      - .equipoise/artifacts/designs.npz
      - data/units.parquet
      - data/links.parquet
      - .equipoise/signatures/adjust.json
    metrics:
      - metrics/adjust.json:
          cache: false
  balance:
    cmd: python3 -c "import equipoise" && exec python3 stages/balance.py || python stages/balance.py
    deps:
      - stages/balance.py
      - .equipoise/environment.json
      - .equipoise/artifacts/cohort.npz
      - .equipoise/artifacts/scores.npz
      - .equipoise/artifacts/designs.npz
    params:
      - balance
      - propensity.terms
      - report.min_cell
      - analyses
    outs:
      - .equipoise/artifacts/verdict.json
      - .equipoise/artifacts/profile.json
      - .equipoise/signatures/balance.json
    metrics:
      - metrics/balance.json:
          cache: false
  estimate:
    cmd: python3 -c "import equipoise" && exec python3 stages/estimate.py || python stages/estimate.py
    deps:
      - stages/estimate.py
      - .equipoise/environment.json
      - .equipoise/artifacts/cohort.npz
      - .equipoise/artifacts/scores.npz
      - .equipoise/artifacts/designs.npz
      - .equipoise/artifacts/verdict.json
      - .equipoise/artifacts/outcomes.npz
    params:
      - seed
      - estimand
      - method
      - data
      - propensity
      - match
      - weight
      - estimate
      - balance.min_ess
      - balance.override
      - report.min_cell
      - analyses
    outs:
      - .equipoise/artifacts/effect.json
      - .equipoise/signatures/estimate.json
    metrics:
      - metrics/estimate.json:
          cache: false
  report:
    cmd: python3 -c "import equipoise" && exec python3 stages/report.py || python stages/report.py
    deps:
      - stages/report.py
      - .equipoise/environment.json
      - .equipoise/artifacts/source
      - .equipoise/artifacts/verdict.json
      - .equipoise/artifacts/effect.json
      - metrics/adjust.json
      - .equipoise/artifacts/titles.json
      - .equipoise/artifacts/profile.json
    params:
      - params.yaml:
    outs:
      - reports/report.html
      - reports/summary.md:
          persist: true
      - reports/tables:
          persist: true
      - reports/figures:
          persist: true
      - reports/plots:
          persist: true
      - reports/.contents.json:
          persist: true
      - .equipoise/tally.json:
          cache: false
          persist: true
  record:
    cmd: python3 -c "import equipoise" && exec python3 stages/record.py || python stages/record.py
    deps:
      - stages/record.py
      - .equipoise/environment.json
      - .equipoise/artifacts/source
      - .equipoise/artifacts/verdict.json
      - .equipoise/artifacts/effect.json
      - metrics/adjust.json
      - .equipoise/artifacts/titles.json
      - metrics/balance.json
      - metrics/estimate.json
      - reports/report.html
    params:
      - params.yaml:
    outs:
      - .equipoise/receipt.json:
          cache: false
          persist: true

plots:
  - balance:
      template: bar_horizontal
      x: abs_smd
      y:
        reports/plots/balance.json: term
      title: Absolute SMD after adjustment
  - overlap:
      template: linear
      x: score
      y:
        reports/plots/overlap.json:
          - treated_after
          - control_after
      title: Share of each arm
  - survival:
      template: linear
      x: time
      y:
        reports/plots/survival.json:
          - treated
          - control
      title: Share free of the event
  - reports/figures/balance.svg
  - reports/figures/overlap.svg
