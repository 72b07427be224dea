#include "nvidia/launch/early_start.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace heddle::nvidia::cuda {
namespace {

// A kernel that has started early holds its SMs while it waits. NCCL's kernels run for long on a few SMs, and
// programs count on other streams to use the rest.
bool may_start_beside(Node node) {
  const Driver& api = driver();
  NodeType type{};
  KernelNode kernel{};
  if (api.node_type(node, &type) != 0 || type != NodeType::kernel || api.kernel_node(node, &kernel) != 0)
    return false;
  const char* name = nullptr;
  const Result result = kernel.function != nullptr ? api.function_name(&name, kernel.function)
                                                   : api.kernel_name(&name, kernel.kernel);
  return result == 0 && std::strstr(name, "nccl") == nullptr;
}

// Returns whether the next launch should have the attribute `dependent_launch`.
bool prepare_early_start(Stream stream, Start start) {
  const Driver& api = driver();
  CaptureStatus status{};
  check(api.is_capturing(stream, &status), "ask whether a stream is captured");
  if (status != CaptureStatus::active) return true;
  if (api.capture_info == nullptr) return false;
  if (start == Start::once_released) return true;

  const Node* last = nullptr;
  const Edge* edges = nullptr;
  std::size_t count = 0;
  check(api.capture_info(stream, &status, nullptr, nullptr, &last, &edges, &count), "inspect a capture");
  if (count != 1 || !may_start_beside(*last)) return true;
  const Node previous = *last;
  const Edge edge{.from = Edge::Port::started, .is_programmatic = true};
  check(api.set_last_nodes(stream, &previous, &edge, 1, CaptureUpdate::replace), "set an edge of a graph");
  return false;
}

}  // namespace

// One long wave of middling tiles without multicast asks for more bytes than L2 delivers. It is fast only
// where the GPU places its blocks in their order and they run in step, so that neighbours' requests for a
// line merge. Larger tiles ask for less, and smaller ones are bound by shared memory.
bool must_start_together(const Plan& plan, const Launch& launch) {
  constexpr int kLeastLines = 32;  // of K
  const int area = plan.tile[kA] * plan.tile[kB];
  return area > 128 * 64 && area < 128 * 192 && is_one_wave_of_shared_reads(plan, launch) &&
         launch.split.k_tiles * plan.depth >= std::int64_t{kLeastLines} * plan.line_elements();
}

void enqueue(Function kernel, const Grid& grid, void* parameter, Stream stream, Start start) {
  std::array<LaunchAttribute, 2> attributes = {};
  LaunchConfig config{{static_cast<unsigned>(grid.blocks), 1, 1},
                      {static_cast<unsigned>(grid.threads), 1, 1},
                      static_cast<unsigned>(grid.shared_bytes),
                      stream,
                      attributes.data(),
                      0};
  if (start != Start::once_finished && prepare_early_start(stream, start))
    attributes[config.attribute_count++] = {LaunchAttribute::Id::dependent_launch, {1}};
  if (const unsigned size = grid.cluster_blocks; size > 1)
    attributes[config.attribute_count++] = {LaunchAttribute::Id::cluster_size, {size, 1, 1}};
  check(driver().launch(&config, kernel, &parameter, nullptr), "launch a kernel");
}

}  // namespace heddle::nvidia::cuda
