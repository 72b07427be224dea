/* Multiplies two bf16 matrices on an emulated gfx950, and checks the result. On a GPU the calls are the
 * same, with HEDDLE_CUDA or HEDDLE_HIP, device pointers and a stream. */
#include <heddle/heddle.h>
#include <stdio.h>
#include <stdlib.h>

enum { M = 70, N = 50, K = 96 };

static _Alignas(16) uint16_t a[M][K]; /* K x M in column-major terms, so transposed */
static _Alignas(16) uint16_t b[N][K];
static _Alignas(16) float d[N][M];

static int a_value(int m, int k) { return (m + 2 * k) % 7 - 3; }
static int b_value(int n, int k) { return (3 * n + k) % 5 - 2; }

static uint16_t to_bf16(int value) {
  const union {
    float number;
    uint32_t bits;
  } word = {(float)value};
  return (uint16_t)(word.bits >> 16);
}

static int wrong_elements(void) {
  int wrong = 0;
  for (int i = 0; i < M * N; ++i) {
    int sum = 0;
    for (int k = 0; k < K; ++k) sum += a_value(i % M, k) * b_value(i / M, k);
    wrong += d[i / M][i % M] != (float)sum;
  }
  return wrong;
}

int main(void) {
  for (int k = 0; k < K; ++k) {
    for (int m = 0; m < M; ++m) a[m][k] = to_bf16(a_value(m, k));
    for (int n = 0; n < N; ++n) b[n][k] = to_bf16(b_value(n, k));
  }

  heddle_problem problem = heddle_make_problem(M, N, K, HEDDLE_BF16, HEDDLE_F32);
  problem.transpose_a = 1;
  heddle_plan* plan = NULL;
  heddle_status status = heddle_plan_create(HEDDLE_EMULATED_GFX950, 0, &problem, &plan);
  if (status == HEDDLE_OK) {
    puts(heddle_plan_description(plan));
    heddle_arguments arguments = heddle_make_arguments(a, b, d);
    arguments.workspace_bytes = heddle_plan_workspace_bytes(plan);
    arguments.workspace = aligned_alloc(256, (arguments.workspace_bytes / 256 + 1) * 256);
    status = heddle_launch(plan, &arguments, NULL);
    free(arguments.workspace);
  }
  heddle_plan_destroy(plan);
  if (status != HEDDLE_OK) {
    fprintf(stderr, "heddle: %s\n", heddle_error_message());
    return 1;
  }
  const int wrong = wrong_elements();
  printf("%d of %d elements are wrong\n", wrong, M * N);
  return wrong != 0;
}
