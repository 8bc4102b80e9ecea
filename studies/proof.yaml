# The steps of the proof: concentration, peeling, the comparison inequalities, and the guard of Theorem 1.

output: results

studies:
  # η(x) = x. The error is recorded on the decision boundary and at a point away from it.
  - name: proof
    family: margin
    alpha: 1
    beta: 2
    d: 1
    n: {from: 2^8, to: 2^18, points: 6}
    replicates: 1500 # the tails and the inequalities need realised errors
    points: [0.5, 0.25]

  - name: guard
    family: margin
    alpha: 1
    beta: [2, 3]
    d: 1
    n: {from: 2^10, to: 2^18, points: 5}
    replicates: 30
    estimators:
      - {name: local_polynomial, label: default guard}
      - {name: local_polynomial, label: literal guard, guard: paper}
