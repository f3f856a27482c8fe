replications: 500
designs: [survival]
sizes: [2000]
methods:
  default, hazard ratio: {estimate: {scale: hazard_ratio}}
  default, risk difference: {}
  default, rmst: {estimate: {scale: rmst}}
  nearest, hazard ratio: {method: nearest, estimate: {outcome_model: linear, scale: hazard_ratio}}
  nearest, risk difference: {method: nearest, estimate: {outcome_model: linear}}
  nearest, rmst: {method: nearest, estimate: {outcome_model: linear, scale: rmst}}
