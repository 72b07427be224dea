// The list of what Heddle's kernels assume of a card. docs/internals/evidence.md has each one's source, and a
// test holds that page's table against this list.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "amd/launch/hip_device.h"
#include "amd/launch/hip_gpu.h"
#include "amd/plan/helpers.h"
#include "amd/selftest/part.h"
#include "amd/selftest/probe.h"

namespace heddle::amd::selftest {
namespace {

struct Assumption {
  std::string_view name;
  std::string_view statement;
  Probes (*probes)(const Card&);
  // The fact by which kernels rely on it, if not all do. Elsewhere the probes run only to find out.
  bool Hardware::* relied_on = nullptr;
};

constexpr auto kAssumptions = std::to_array<Assumption>({
    {"unaligned-global", "Global and buffer accesses may start at any byte", unaligned_global_probes},
    {"unaligned-lds", "LDS accesses may start at any byte", unaligned_lds_probes},
    {"unaligned-load-to-lds", "A load straight to LDS may start at any byte", unaligned_load_to_lds_probes},
    {"scalar-offset", "A buffer's range check counts the scalar offset", scalar_offset_probes,
     &Hardware::bounds_count_soffset},
    {"device-scope",
     "Stores and loads at device scope pass between chiplets with no write-back or invalidation",
     device_scope_probes},
    {"residency", "A Stream-K worker that is waited for gets to run", residency_probes},
    {"replay-mode", "A wave replays one clause at a time, unless its kernel asks for more",
     replay_mode_probes},
});

// Returns the probe's buffer afterwards.
std::string launch_probe(hip::Gpu& gpu, const std::string& name, const Probe& probe) {
  Plan plan = plan_without_loop(gpu.arch(), probe.threads);
  plan.lds_bytes = probe.lds_bytes;
  plan.arguments = {{.field = Field::flags, .is_pointer = true, .bytes = 8, .name = "buffer"}};
  const auto lower = [&](Context& context) {
    probe.lower(context, Arguments(context).registers(Field::flags));
    context.b.emit(isa::s_endpgm);
  };
  const hip::Function function =
      gpu.function(name, [&] { return generate_helper(plan, name, lower).code_object; });

  const auto device = open_hip_device(gpu.arch(), gpu.ordinal());
  const Address buffer = device->allocate("a probe", probe.memory.size(), 0, Access::read_write);
  device->write(buffer, probe.memory);
  gpu.launch(function,
             {.grid = {probe.workgroups, 1, 1},
              .threads = probe.threads,
              .cluster = {1, 1},
              .arguments = {reinterpret_cast<const char*>(&buffer), sizeof buffer}},
             nullptr);
  hip::check(hip::api().synchronise(nullptr), "run a kernel");
  return device->read(buffer, probe.memory.size());
}

Json test_assumption(const Assumption& assumption, hip::Gpu& gpu) {
  const Target& target = target_of(gpu.arch());
  const Probes probes = assumption.probes({target, gpu.compute_units()});
  if (probes.empty()) return result(Outcome::skipped, "this GPU lacks the feature");
  std::vector<std::string> faults;
  for (std::size_t i = 0; i < probes.size(); ++i) {
    if (const auto fault = probes[i].fault(launch_probe(gpu, fmt::format("Probe{}", i), probes[i])))
      faults.push_back(fmt::format("{}: {}", probes[i].what, *fault));
  }
  Json json = faults.empty() ? result(Outcome::passed, "") : result(Outcome::failed, faults.front());
  if (assumption.relied_on != nullptr && !(target.*assumption.relied_on)) {
    json = result(Outcome::skipped, fmt::format("this GPU's kernels do not rely on it; it {}",
                                                faults.empty() ? "holds" : "does not hold"));
  }
  json["kernels"] = probes.size();
  json["faults"] = faults;
  return json;
}

}  // namespace

std::vector<Part> assumption_parts() {
  std::vector<Part> parts;
  for (const Assumption& each : kAssumptions)
    parts.push_back({"assumption", each.name, each.statement, std::bind_front(test_assumption, each)});
  return parts;
}

}  // namespace heddle::amd::selftest
