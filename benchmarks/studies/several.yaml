# Three arms and a dose, with confounding that is not linear.
replications: 400
designs: [three_arms, dose]
sizes: [2000]
methods:
  default: {}
  means alone: {method: entropy, estimate: {outcome_model: none}}
