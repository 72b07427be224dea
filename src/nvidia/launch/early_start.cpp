#include "nvidia/launch/early_start.h"

#include <cstddef>

namespace heddle::nvidia::cuda {
namespace {

// A kernel that has started early holds its SMs while it waits. That is harmless beside the short kernels
// between a model's products. Collectives may run for long on a few SMs, or even wait for another stream,
// which needs the others. They are known by their shared memory.
bool is_light_kernel(Node node) {
  constexpr unsigned kMostSharedBytes = 16 << 10;
  NodeType type{};
  check(driver().node_type(node, &type), "inspect a graph");
  KernelNode kernel{};
  return type == NodeType::kernel && driver().kernel_node(node, &kernel) == 0 &&
         kernel.shared_bytes <= kMostSharedBytes;
}

}  // namespace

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
  if (count != 1 || !is_light_kernel(*last)) return true;
  const Node previous = *last;
  const Edge edge{.from = Edge::Port::started, .is_programmatic = true};
  check(api.set_last_nodes(stream, &previous, &edge, 1, CaptureUpdate::replace), "set an edge of a graph");
  return false;
}

}  // namespace heddle::nvidia::cuda
