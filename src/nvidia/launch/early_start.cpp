#include "nvidia/launch/early_start.h"

#include <cstddef>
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
