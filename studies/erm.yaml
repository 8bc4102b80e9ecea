# Neither the plug-in rule nor the empirical risk minimiser always wins.

output: results

shared: &contest
  alpha: 1
  n: {from: 2^10, to: 2^18, points: 5}
  seed: {from: 0, to: 3}

studies:
  - <<: *contest
    name: rough-boundary
    family: boundary
    beta: 0.5
    d: 2
    replicates: 150
    estimators:
      - {name: local_polynomial, bandwidth: {scale: 1}}
      - erm

  - <<: *contest
    name: smooth-eta
    family: margin
    beta: 2
    d: 1
    replicates: 500
    estimators: [local_polynomial, erm]

  # Smoothness exactly 2, so that the bias binds too.
  - <<: *contest
    name: smooth-boundary
    family: boundary
    beta: 2
    d: 2
    n: {from: 2^12, to: 2^20, points: 5}
    replicates: 150
    estimators:
      - {name: local_polynomial, bandwidth: {scale: 0.4}}
