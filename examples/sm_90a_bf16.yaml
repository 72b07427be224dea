# Two bf16 kernels for Hopper: a 128x256 tile in clusters of two, of fixed width and narrowed at launch.
GlobalParameters:
  Architecture: sm_90a

BenchmarkProblems:
  - - OperationType: GEMM
      DataType: B
      DestDataType: B
      ComputeDataType: S
      HighPrecisionAccumulate: True
      TransposeA: True
      TransposeB: False
      Batched: True
    - ForkParameters:
        - BlockTile: [[128, 256]]
        - ClusterDim: [[2, 1]]
        - FitTiles: [False, True]
      BenchmarkFinalParameters:
        - ProblemSizes:
            - Exact: [4096, 4096, 1, 512]  # M, N, batch, K
