# The two scenarios in which the default's error is largest, more precisely.
replications: 600
designs:
  - {design: setoguchi, scenario: [B, E], noise: 1, outcome: nonlinear}
sizes: [2000]
methods:
  default: {estimand: ATE}
