// A solution that has been planned for a target, whichever generator will write it.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "amd/register_use.h"
#include "plan/solution.h"
#include "target/arch.h"

namespace heddle::runtime {

struct Call;

// Switches for finding a fault in the AMD generator.
struct GenerateOptions {
  bool full_waits = false;
  bool no_interleave = false;
  std::function<void(std::string_view pass, const std::string& listing)> after_pass;
};

struct KernelCode {
  std::string assembly;     // or PTX
  std::string code_object;  // empty for PTX, which the driver compiles
  Solution solution;        // the kernel's, with what the generator chose
  int vgprs = 0;
  int agprs = 0;
  int sgprs = 0;
  int code_bytes = 0;
  std::vector<amd::RegisterUse> registers;
};

class Kernel {
 public:
  virtual ~Kernel() = default;

  // May still throw a Rejection, as when the registers do not suffice. Thread safe.
  [[nodiscard]] virtual KernelCode generate(const GenerateOptions& options) const = 0;
  // The small kernels that its own solution runs before or after it, with their names.
  [[nodiscard]] virtual std::vector<std::pair<std::string, KernelCode>> generate_helpers() const {
    return {};
  }
  // Why the kernel cannot serve a call, if it cannot. The call's addresses are not yet set.
  [[nodiscard]] virtual std::optional<std::string> why_not_applicable(const Call& call) const = 0;

  Arch arch = Arch::gfx950;
  ProblemType type;
  Solution solution;                   // with its derived values
  std::array<int, 3> macro_tile = {};  // m, n, depth
  int threads = 0;
  int lds_bytes = 0;
  std::vector<std::string> superseded;  // by this plan, beyond those of the parameter table
  std::string name;                     // set by plan_kernel
};

// Throws a Rejection.
std::unique_ptr<Kernel> plan_kernel(Arch arch, const ProblemType& type, const Solution& solution);

}  // namespace heddle::runtime
