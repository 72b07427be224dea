// cuBLASLt's eight heuristic picks for one product, behind a C interface, for sweep.cpp and compare.py.
#pragma once

extern "C" {

// The product is column-major and dense, with bf16 or e4m3 in and bf16 out. Returns how many algorithms
// cuBLASLt offers; 0 is the one that it would pick.
int lt_plan(long m, long n, long k, int batch, int fp8, int transpose_a, int transpose_b);

// Runs one algorithm of the latest plan. Returns 0 on success.
int lt_run(int algorithm, const void* a, const void* b, void* d, void* stream);
}
