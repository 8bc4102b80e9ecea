# What a tuning constant, optimal weights and noisy labels do to the level of the risk.

output: results

studies:
  # The risk against the bandwidth's constant, and the rate of the best constant at each n.
  - name: bandwidth
    family: {name: gaussian, class_1: {mean: 1, sd: 2}}
    d: 1
    n: {from: 2^11, to: 2^19, points: 5}
    sweep: {c: [1, 1.5, 2, 3, 4, 6, 8]}
    precision: 0.01
    estimators:
      - {name: local_polynomial, bandwidth: {scale: c}, oracle: c}

  # The boundary is a sphere, so it keeps out of the tails, and both rules have a bias on it.
  # The ratio of the two best risks tends to 1.0817 at d = 2, and to 1.0887 at d = 4.
  - name: weighted-neighbours
    family: {name: gaussian, class_1: {mean: 0, sd: 2}}
    d: [2, 4]
    n: {from: 2^10, to: 2^16, points: 4}
    sweep: {c: [0.25, 0.35, 0.5, 0.7, 1]}
    replicates: 20
    evaluation_points: 1024
    estimators:
      - name: knn
        label: weighted k-NN
        weights: optimal
        k: odd(c * (2*(d+4)/(d+2))^(d/(d+4)) * n^(4/(4+d)))
        oracle: c
        constant: 1
      - name: knn
        label: k-NN
        k: odd(c * n^(4/(4+d)))
        oracle: c
        constant: 4^(d/(d+4)) * ((d+4)/(2*d+4))^((2*d+4)/(d+4))

  # η(x) = x, so a local line has no bias. Flipping labels multiplies η − 1/2 by 1 − 2p.
  - name: label-noise
    family: margin
    alpha: 1
    beta: 2
    d: 1
    n: {from: 2^10, to: 2^18, points: 5}
    sweep: {p: [0, 0.1, 0.2, 0.3]}
    training: {label_noise: p}
    replicates: 40
    estimators:
      - {name: local_polynomial, constant: 1/(1 - 2*p)^2}
