# Sampling weights, clusters, subgroups and a negative control, after weighting and after matching.
replications: 400
designs: [survey, clustered, subgroups, negative_control]
sizes: [2000]
methods:
  default: {}
  nearest: {method: nearest, estimate: {outcome_model: linear}}
  nearest, clusters ignored: {method: nearest, data: {cluster: null}, estimate: {outcome_model: linear}}
