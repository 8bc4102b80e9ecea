# The rates of empirical risk minimisers, and plug-in rules beside them. Neither kind always wins.

output: results

shared: &shared
  precision: 0.015
  n: {from: 2^10, to: 2^18, points: 5}

studies:
  - <<: *shared
    name: rough-boundary
    family: boundary
    alpha: 1
    beta: 0.5
    d: 2
    estimators:
      - {name: local_polynomial, bandwidth: {scale: 1}}
      - erm

  - <<: *shared
    name: smooth-eta
    family: margin
    alpha: 1
    beta: 2
    d: 1
    estimators: [local_polynomial, erm]

  # Smoothness exactly 2: the bias of the plug-in rule binds, and the lines have ρ = 1/2.
  - <<: *shared
    name: smooth-boundary
    family: boundary
    alpha: 1
    beta: 2
    d: 2
    n: {from: 2^12, to: 2^20, points: 5}
    estimators:
      - {name: local_polynomial, bandwidth: {scale: 0.4}}
      - {name: erm, sieve: lines}

  # n^(−1/(1+ρ)), with ρ = 2.
  - <<: *shared
    name: rough-jump
    family: {name: jump, kappa: 0.5}
    d: 2
    estimators:
      - {name: erm, columns: {scale: 1/4}}

  # The minimiser's limit of 1/n.
  - <<: *shared
    name: flat-jump
    family: jump
    d: 2
    n: {from: 2^8, to: 2^16, points: 5}
    estimators: erm

  # Across a gap the minimiser keeps that limit, and a plug-in rule passes it.
  - name: beyond-the-limit
    family: {name: gap, t0: 0.2}
    alpha: inf
    beta: 1
    d: 1
    n: [200, 400, 800, 1600]
    precision: 0.02
    estimators: [erm, knn]

  # n^(−1/2): a jump that shrinks with n has no margin.
  - <<: *shared
    name: no-margin
    family: {name: jump, t0: 2/sqrt(n)}
    alpha: 0
    d: 2
    n: {from: 2^8, to: 2^16, points: 5}
    estimators: erm
