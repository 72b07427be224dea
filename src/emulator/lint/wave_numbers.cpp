#include "emulator/lint/wave_numbers.h"

#include <algorithm>
#include <map>

namespace heddle::emulator::lint {

bool bound_wave_numbers(const Kernel& kernel, Block& entry) {
  std::map<u16, u32> largest;  // by vector register
  if (const auto found = kernel.object->signatures.find(kernel.name);
      found != kernel.object->signatures.end()) {
    const auto& block = found->second.block;
    if (block && (*block)[1] == 1 && (*block)[2] == 1) largest[0] = (*block)[0] - 1;
  }
  for (Step& step : entry) {
    if (step.writes.overlaps({kExec, 2, false})) break;  // from here on, a write may leave lanes out
    const auto source = [&](int index) {
      const Operand& operand = step.operands[index];
      if (operand.is_constant()) return static_cast<u32>(operand.value);
      const auto known = largest.find(operand.reg);
      return operand.is_vector() && known != largest.end() ? known->second : UINT32_MAX;
    };
    u32 result = UINT32_MAX;
    if (step.modifiers.empty()) {
      if (step.mnemonic == "v_readfirstlane_b32") step.largest_result = source(1);
      if (step.mnemonic == "v_mov_b32") result = source(1);
      if (step.mnemonic == "v_and_b32") result = std::min(source(1), source(2));
      if (step.mnemonic == "v_lshrrev_b32" && step.operands[1].is_constant())
        result = source(2) >> source(1) % 32;
    }
    std::erase_if(largest, [&](const auto& each) { return step.writes.overlaps({each.first, 1, true}); });
    if (result != UINT32_MAX) largest[step.operands[0].reg] = result;
  }
  return std::ranges::any_of(entry, [](const Step& step) { return step.largest_result != UINT32_MAX; });
}

}  // namespace heddle::emulator::lint
