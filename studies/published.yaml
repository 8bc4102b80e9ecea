# The total risks published with arXiv 2202.02464 (Ryu and Kim). Ties go to class 1, so that is the narrow one.

output: results

studies:
  - name: published-table
    family: {name: gaussian, class_0: {mean: 1, sd: 3}, class_1: {mean: 0, sd: 1}}
    d: 5
    n: [500, 2500, 12500, 62500, 312500]
    replicates: 20
    evaluation_points: 2048
    estimators:
      - {name: knn, label: 1-NN, k: 1}
      - {name: knn, label: 3-NN, k: 3}
      - {name: knn, label: k-NN, k: ceil(10 * n^(2/7))}
