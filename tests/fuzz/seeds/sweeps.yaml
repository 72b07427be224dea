GlobalParameters: {MaxLDS: 65536, NumElementsToValidate: -1}
BenchmarkProblems:
  - - &type {OperationType: GEMM, DataType: H, DestDataType: H, ComputeDataType: S, HighPrecisionAccumulate: True,
             TransposeA: False, TransposeB: True, Batched: True, UseBias: 1, BiasDataTypeList: [s, h], UseScaleAB: Vector,
             Activation: True, ActivationType: all}
    - BenchmarkCommonParameters:
        - KernelLanguage: [Assembly]
      ForkParameters:
        - DepthU: [32]
        - GlobalSplitU: [1, 4]
        - LdsPadA: [-1, 8]
        - GlobalReadVectorWidthA: [4]
        - WorkGroupMapping: [8]
        - StoreRemapVectorWidth: [0, 4]
        - Groups:
            - - {MatrixInstruction: [16, 16, 16, 1, 1, 2, 2, 2, 2], StreamK: 3}
              - {MatrixInstruction: [32, 32, 8, 1, 1, 1, 1, 2, 1], WorkGroup: [32, 4, 2], DirectToVgprA: True}
      BenchmarkFinalParameters:
        - ProblemSizes:
            - Exact: [70, 70, 2, 100, 80, 80, 80, 80]
            - Exact: {sizes: [64, 64, 1, 64], stridesA: [1, 64, 4096]}
            - Range: [[16, 16, 8, 128], 0, [1], [64, 128]]
        - BiasTypeArgs: [s]
        - ActivationArgs: [[Enum: relu]]
  - - {<<: *type, DataType: F4, MXBlockA: 32, MXBlockB: 32, TransposeA: 1, TransposeB: 0}
    - ForkParameters:
        - MatrixInstruction: [[16, 16, 128, 1, 1, 2, 2, 2, 2]]
        - DepthU: [256]
        - UseSubtileImpl: [True]
        - ClusterDim: [[1, 1], [2, 1]]
LibraryLogic: {ScheduleName: a, DeviceNames: [Device 75a0], LibraryType: Equality}
