replications: 500
designs: [loyalty, kang_schafer]
sizes: [700]
methods:
  default: {}
  nearest: {method: nearest, estimate: {outcome_model: linear}}
