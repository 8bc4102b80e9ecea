# yaml-language-server: $schema=study.schema.json
#
#   fastrates plan    what a run would cost
#   fastrates run     runs it, or carries on; after an edit it runs only the new jobs

output: results

studies:
  - name: first
    family: margin              # or boundary, gap, hypercube
    alpha: 1                    # the margin exponent; alpha, beta, d, n and seed take one value or a list
    beta: [1, 2]                # the smoothness of η
    d: 1
    n: {from: 1e3, to: 1e5, points: 5}     # in a constant ratio
    seed: {from: 0, to: 1}      # each seed adds an independent block of replicates
    replicates: 500
    estimators:
      - local_polynomial        # or kernel, knn, partition, erm, each tuned by its theory

  - name: own
    family: my_family.py:Wave
    alpha: 1
    beta: 1
    d: 1
    n: {from: 250, to: 16_000, points: 4}
    replicates: 400
    estimators:
      - local_polynomial
      - name: my_estimator.py:Histogram
        label: histogram
        params:
          bins: {scale: 2, exponent: 1/(2*beta+d), round: true}     # 2·n^exponent
