.amdgpu_metadata
---
custom.config:
  MatrixInstruction: [16, 16, 32, 1, 1, 1, 2, 2, 2]
  ProblemType: {DataType: B}
  InternalSupportParams: {KernArgsVersion: 2}
...
.end_amdgpu_metadata
