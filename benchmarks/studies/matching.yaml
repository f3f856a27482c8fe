# Every matching method with the linear outcome model, on the loyalty design.
replications: 1000
designs: [loyalty]
sizes: [700]
methods:
  nearest: {method: nearest, estimate: {outcome_model: linear}}
  nearest, closest: {method: nearest, match: {order: closest}, estimate: {outcome_model: linear}}
  nearest, replace: {method: nearest, match: {replace: true}, estimate: {outcome_model: linear}}
  nearest, mahalanobis: {method: nearest, match: {distance: mahalanobis}, estimate: {outcome_model: linear}}
  optimal: {method: optimal, estimate: {outcome_model: linear}}
  full: {method: full, estimate: {outcome_model: linear}}
  full, ATE: {method: full, estimand: ATE, estimate: {outcome_model: linear}}
  subclass: {method: subclass, estimate: {outcome_model: linear}}
  exact: {method: exact, estimate: {outcome_model: linear}}
