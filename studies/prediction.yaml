# When a measured rate misses the theory: is n too small, or is the rule really slower?

output: results

shared: &sizes
  n: {from: 2^10, to: 2^18, points: 5}
  replicates: 40

studies:
  # Windows reach the edge of the support, so the slope settles only far beyond these n.
  - <<: *sizes
    name: wide-windows
    family: margin
    alpha: [1, 3]
    beta: 2
    d: 3
    estimators:
      - {name: local_polynomial, bandwidth: {scale: 1}}

  - <<: *sizes
    name: settled
    family: margin
    alpha: 2
    beta: 3
    d: 2

  # The density jumps at the boundary. A local average has a bias of order h there, and a local line has not.
  - <<: *sizes
    name: density-jump
    family: {name: margin, positive_share: 0.75}
    alpha: 1
    beta: 2
    d: 1
    estimators:
      - {name: local_polynomial, label: degree 0, degree: 0, bandwidth: {scale: 1}}
      - {name: local_polynomial, label: degree 1, degree: 1, bandwidth: {scale: 1}}

  - <<: *sizes
    name: narrow-windows
    family: margin
    alpha: 1
    beta: 2
    d: 1
    estimators:
      - local_polynomial
      - {name: local_polynomial, label: narrow, bandwidth: {scale: 1, exponent: -1/2}}
