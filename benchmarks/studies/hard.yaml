# Ordinary studies on which equal means are not enough.
replications: 300
designs: [skewed_lab, u_shape, dropout, null_hazard, competing, missing_covariate, missing_outcome,
          guideline, idle_category, cluster_treatment, store_trial]
sizes: [2500]
methods:
  default: {}
  means alone: {method: entropy, estimate: {outcome_model: none}}
