#include "nvidia/launch/early_start.h"

#include <algorithm>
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

}  // namespace

// One long wave of middling tiles without multicast asks for more bytes than L2 delivers. It is fast only
// where the GPU places its blocks in their order and they run in step, so that neighbours' requests for a
// line merge. Larger tiles ask for less, and smaller ones are bound by shared memory.
bool must_start_together(const Plan& plan, const Launch& launch) {
  constexpr int kLeastLines = 32;  // of K
  const int area = plan.tile[kA] * plan.tile[kB];
  const PerSide<std::int64_t>& tiles = launch.regions[0].tiles;
  return area > 128 * 64 && area < 128 * 192 && plan.cluster_tiles() == 1 && !plan.splits_k() &&
         launch.split.tiles <= launch.split.workers && std::min(tiles[kA], tiles[kB]) > 2 &&
         launch.split.k_tiles * plan.depth >= std::int64_t{kLeastLines} * plan.line_elements();
}

bool prepare_early_start(Stream stream) {
  const Driver& api = driver();
  CaptureStatus status{};
  check(api.is_capturing(stream, &status), "ask whether a stream is captured");
  if (status != CaptureStatus::active) return true;
  if (api.capture_info == nullptr) return false;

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

}  // namespace heddle::nvidia::cuda
