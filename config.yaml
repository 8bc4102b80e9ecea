# yaml-language-server: $schema=study.schema.json
#
# One study for each regime of Audibert and Tsybakov. docs/study-file.md explains the keys.

output: results

studies:
  - name: slow
    family: margin
    alpha: 0.5
    beta: 0.5
    d: 1
    n: {from: 2^8, to: 2^18, points: 6}
    seed: {from: 0, to: 3}
    replicates: 400
    estimators:
      - {name: local_polynomial, bandwidth: {scale: 1}}

  - name: fast
    family: margin
    alpha: 1
    beta: [1, 2]
    d: 1
    n: {from: 2^8, to: 2^18, points: 6}
    seed: {from: 0, to: 3}
    replicates: 500

  - name: super-fast
    family: margin
    alpha: 2
    beta: 3
    d: 2
    n: {from: 2^10, to: 2^20, points: 6}
    seed: {from: 0, to: 3}
    replicates: 500

  - name: exponential
    family: gap
    alpha: inf
    beta: 1
    d: 1
    n: [100, 200, 400, 600, 800, 1000, 2400]
    seed: {from: 0, to: 3}
    replicates: 2000
    estimators:
      - {name: local_polynomial, kernel: uniform, bandwidth: 0.15}

  - name: minimax
    family: hypercube
    alpha: [0, 0.5]
    beta: 1
    d: 1
    n: {from: 2^9, to: 2^17, points: 5}
    seed: {from: 0, to: 3}
    replicates: 250
    estimators: [cell_vote, local_polynomial]
