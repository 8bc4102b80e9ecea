# The other estimators that the theory speaks of.

output: results

shared: &linear
  family: margin
  alpha: 1
  beta: 2
  d: 1

studies:
  # A local average gains nothing from β = 2, and is compared with the exponent of β = 1.
  - <<: *linear
    name: local-averages
    n: {from: 2^8, to: 2^16, points: 5}
    replicates: 40
    estimators: [kernel, knn, partition]

  # Does a bandwidth chosen from the data keep the rate, where the smoothness binds?
  - name: adaptation
    family: boundary
    alpha: 1
    beta: 1
    d: 2
    n: {from: 2^8, to: 2^14, points: 4}
    replicates: 200
    estimators:
      - local_polynomial
      - {name: local_polynomial, label: cross-validated, bandwidth: cv}

  # These are compared with the plug-in rule's exponent, since no theory here gives them their own.
  - <<: *linear
    name: learners
    n: {from: 2^7, to: 2^11, points: 5}
    replicates: 200
    estimators:
      - local_polynomial
      - {name: "sklearn.svm:SVC", label: SVM, params: {C: 1}}
      - {name: "sklearn.ensemble:AdaBoostClassifier", label: AdaBoost, params: {n_estimators: 20}}
      - name: sklearn.neural_network:MLPClassifier
        label: neural network
        params: {hidden_layer_sizes: [8], solver: lbfgs, max_iter: 100}
