# The size is the cohort's; about 2,500 of it are sampled.
replications: 300
designs: [case_control]
sizes: [20000]
methods:
  default: {}
  means alone: {method: entropy, estimate: {outcome_model: none}}
