# One bf16 kernel for gfx950: a 256x256x64 tile on four waves, from the subtile pipeline.
# `make run` checks it.
GlobalParameters:
  Architecture: gfx950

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
        - MatrixInstruction: [[16, 16, 32, 1, 1, 8, 8, 2, 2]]
        - DepthU: [64]
        - UseSubtileImpl: [True]
        - DirectToLds: [1]
        - PrefetchGlobalRead: [2]
        - StaggerU: [0]
        - Use64bShadowLimit: [False]
      BenchmarkFinalParameters:
        - ProblemSizes:
            - Exact: [263, 520, 1, 333]  # M, N, batch, K
