// libFuzzer's entry for benchmark configs, as far as a plan. Bad input may only ever be an InputError or a
// Rejection.
#include "tensile/config.h"

#include <cstdint>
#include <string>

#include "runtime/kernel.h"
#include "support/error.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace heddle;
  const std::string text(data, data + size);
  try {
    for (const tensile::Sweep& sweep : tensile::parse_config(text, "fuzz", Arch::gfx950).sweeps) {
      if (sweep.sizes.count() != 0) static_cast<void>(sweep.sizes.at(sweep.sizes.count() - 1));
      if (sweep.refusal || sweep.solutions.count() == 0) continue;
      const Settings given = sweep.solutions.at(size % sweep.solutions.count());
      const auto arch = static_cast<Arch>(size % kArchNames.size());
      runtime::plan_kernel(arch, sweep.type, make_solution(arch, given));
    }
  } catch (const InputError&) {
    return 0;
  } catch (const Rejection&) {
    return 0;
  }
  return 0;
}
