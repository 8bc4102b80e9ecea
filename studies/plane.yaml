# The plane of cluster.yaml as far as n = 1e7, which a laptop can run.

output: results

studies:
  - name: small-plane
    family: margin
    alpha: [0.5, 1, 2, 3]
    beta: [0.5, 1, 2, 3, 4]
    d: [1, 2, 3]
    n: {from: 1e4, to: 1e7, points: 7}
    precision: 0.01
