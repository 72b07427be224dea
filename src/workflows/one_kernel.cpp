#include "workflows/one_kernel.h"

#include <unordered_set>

#include "backend/backend.h"
#include "backend/hand_written.h"
#include "support/text.h"

namespace heddle {
namespace {

// A short run of digits is a number. The hash that ends a name is longer.
std::optional<std::uint64_t> kernel_number(std::string_view which) {
  constexpr std::size_t kMostDigits = 6;
  if (which.empty()) return 1;
  return which.size() <= kMostDigits ? number_in<std::uint64_t>(which) : std::nullopt;
}

}  // namespace

BuiltKernel one_kernel(const tensile::Config& config, std::string_view which, const Settings& overrides,
                       bool takes_hand_written) {
  const std::optional<std::uint64_t> number = kernel_number(which);
  if (number == 0) throw InputError("kernels are numbered from 1");
  std::unordered_set<std::string> names;
  std::optional<Rejection> first_rejection;
  std::uint64_t examined = 0;
  for (const tensile::Sweep& sweep : config.sweeps) {
    for (std::uint64_t index = 0; index < sweep.solutions.count(); ++index) {
      if (++examined > kSamplePool) {
        throw InputError("{}: the kernel is not among the first {} solutions; narrow the sweep", sweep.place,
                         kSamplePool);
      }
      BuiltKernel built{&sweep, sweep.solutions.at(index)};
      for (const Setting& setting : overrides) built.given.put(setting);
      try {
        if (!takes_hand_written && names_hand_written(built.given))
          reject_unsupported(
              "this command is for generated kernels; `compare`, `check` and `lint` take a hand-written one");
        if (!sweep.refusal) {
          built.kernel = backend_for(sweep.arch)
                             .plan_hand_written(sweep.arch, sweep.type, sweep.custom_kernels, built.given);
        }
        if (!built.kernel) built.kernel = plan_solution(sweep, built.given);
        const std::string& name = built.kernel->name;
        if (names.contains(name)) continue;
        const bool is_wanted = number ? names.size() + 1 == *number : name.find(which) != std::string::npos;
        // Only a kernel that can be generated has a number.
        if (is_wanted || number) built.code = built.kernel->generate({});
        if (is_wanted) return built;
        names.insert(name);
      } catch (const Rejection& rejection) {
        if (!first_rejection)
          first_rejection.emplace(rejection.kind(), sweep.place + ": " + rejection.what());
      }
    }
  }
  if (names.empty() && first_rejection) throw Rejection(*first_rejection);
  if (number) throw InputError("there is no kernel {}: the config has {}", *number, names.size());
  throw InputError("none of the config's {} kernels has '{}' in its name", names.size(), excerpt(which));
}

}  // namespace heddle
