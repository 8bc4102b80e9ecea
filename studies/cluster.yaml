# A grid for a cluster: fastrates run studies/cluster.yaml --profile profiles/slurm

output: results
memory_gb: 32

studies:
  - name: plane
    family: margin
    alpha: [0.5, 1, 2, 3]
    beta: [0.5, 1, 2, 3, 4]
    d: [1, 2, 3]
    n: {from: 1e4, to: 1e9, points: 11}
    precision: 0.01
