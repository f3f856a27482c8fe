# Coverage as the effective sample shrinks, for the verdict's bounds.
replications: 1000
designs: [loyalty]
sizes: [40, 70, 100, 200, 400]
methods:
  entropy: {method: entropy, estimate: {outcome_model: none}}
