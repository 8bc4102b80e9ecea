# No estimator goes below the floor of the least favourable family, and cell_vote stands on it.

output: results

studies:
  - name: floor
    family: hypercube
    alpha: [0, 0.8]
    beta: 1
    d: [1, 2]
    n: {from: 2^8, to: 2^16, points: 5}
    replicates: 60
    estimators: [cell_vote, local_polynomial, kernel, knn, partition]
