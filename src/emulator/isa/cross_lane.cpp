// Moves between the lanes of a wave: DPP, permlanes, and single lanes to and from scalar registers.
#include <algorithm>

#include "emulator/isa/lanewise.h"
#include "emulator/machine/wave.h"

namespace heddle::emulator {
namespace {

using LaneWords = std::array<u32, kMaxLanes>;

// The lane that `lane` reads under a DPP control: -1 if there is none, -2 if `control` is no DPP control. A
// row has 16 lanes.
int dpp_source(std::string_view control, std::string_view value, int amount, int lane) {
  const int row = lane & ~15;
  const int column = lane & 15;
  const auto listed = [&](int group) { return lane - lane % group + value[1 + 2 * (lane % group)] - '0'; };
  if (control == "quad_perm") return listed(4);
  if (control == "dpp8") return listed(8);
  if (control == "row_shl") return column + amount < 16 ? lane + amount : -1;
  if (control == "row_shr") return column >= amount ? lane - amount : -1;
  if (control == "row_ror") return row + ((column - amount) & 15);
  if (control == "row_mirror") return lane ^ 15;
  if (control == "row_half_mirror") return lane ^ 7;
  if (control == "row_xmask") return lane ^ amount;
  if (control == "row_share" || control == "row_newbcast") return row + amount;
  if (control == "row_bcast") return amount == 15 ? row - 1 : lane >= 32 ? 31 : -1;
  if (control == "wave_shl") return lane < 63 ? lane + 1 : -1;
  if (control == "wave_shr") return lane - 1;
  if (control == "wave_rol") return (lane + 1) & 63;
  if (control == "wave_ror") return (lane - 1) & 63;
  return -2;
}

// A scalar source is the same in every lane.
LaneWords row_of(Wave& wave, const Operand& operand) {
  LaneWords row;
  if (operand.is_vector()) {
    std::copy_n(wave.registers.vector(operand.reg), wave.lanes, row.begin());
  } else {
    row.fill(wave.registers.value(operand));
  }
  return row;
}

void add_single_lanes(Opcodes& opcodes) {
  opcodes.add("v_readlane_b32 v_readfirstlane_b32", [](Binding& binding) {
    binding.write_first_and_read_rest();
    binding.executes(Unit::valu, [](Wave& wave, const Instruction& self) {
      const u64 lane =
          self.operand_count == 3 ? wave.registers.value(self.operands[2]) : std::countr_zero(wave.exec());
      wave.registers.set(self.operands[0], row_of(wave, self.operands[1])[lane % wave.lanes]);
    });
  });
  opcodes.add("v_writelane_b32", [](Binding& binding) {
    binding.write_first_and_read_rest();
    binding.instruction.keeps_old_bits = true;
    binding.executes(Unit::valu, [](Wave& wave, const Instruction& self) {
      RegisterFile& file = wave.registers;
      file.vector(self.operands[0].reg)[file.value(self.operands[2]) % wave.lanes] =
          file.value(self.operands[1]);
    });
  });
}

// Exchanges the odd groups of lanes of the first register with the even groups of the second.
Binder swap_groups(int group) {
  return [group](Binding& binding) {
    binding.write_first_and_read_rest();
    binding.read(0, Slot::dst);
    if (!binding.instruction.operands[1].is_vector()) throw Unsupported{"its source is no vector register"};
    binding.write(1);
    binding.executes(Unit::valu, [group](Wave& wave, const Instruction& self) {
      const LaneWords first = row_of(wave, self.operands[0]);
      const LaneWords second = row_of(wave, self.operands[1]);
      for (const int lane : Lanes(wave.exec())) {
        const bool is_odd = (lane & group) != 0;
        wave.registers.vector(self.operands[is_odd ? 0 : 1].reg)[lane] =
            (is_odd ? second : first)[lane ^ group];
      }
    });
  };
}

// `source` gives the lane to read from the lane's own number and its second and third operands. If
// `minds_exec`, an inactive lane is read only with op_sel[0]. Otherwise it gives 0 with op_sel[1], and leaves
// the destination unchanged without.
Binder gather(u32 (*source)(u32 lane, u32 b, u32 c), bool minds_exec) {
  return [=](Binding& binding) {
    binding.write_first_and_read_rest();
    binding.instruction.keeps_old_bits = minds_exec;
    const u32 op_sel = minds_exec ? binding.instruction.number("op_sel") : 1;
    binding.executes(Unit::valu, [source, op_sel](Wave& wave, const Instruction& self) {
      const LaneWords values = row_of(wave, self.operands[1]);
      const LaneWords b = row_of(wave, self.operands[2]);
      const LaneWords c = row_of(wave, self.operands[3]);
      u32* result = wave.registers.vector(self.operands[0].reg);
      for (const int lane : Lanes(wave.exec())) {
        const u32 from = source(lane, b[lane], c[lane]) % wave.lanes;
        if (bit(op_sel, 0) || bit(wave.exec(), from)) {
          result[lane] = values[from];
        } else if (bit(op_sel, 1)) {
          result[lane] = 0;
        }
      }
    });
  };
}

u32 selected(u32 lane, u32 low, u32 high) {
  return (lane & ~15U) | field(u64{high} << 32 | low, 4 * (lane % 16), 4);
}

// These stay within a group of `width` lanes, which is a power of two.
u32 broadcast_lane(u32 lane, u32 b, u32 width) { return (lane & -width) | (b & (width - 1)); }
u32 lower_lane(u32 lane, u32 b, u32 width) { return (lane & (width - 1)) < b ? lane : lane - b; }
u32 higher_lane(u32 lane, u32 b, u32 width) { return u64{lane & (width - 1)} + b < width ? lane + b : lane; }
u32 xor_lane(u32 lane, u32 b, u32 width) { return (lane ^ b) < (lane & -width) + width ? lane ^ b : lane; }

void add_permlanes(Opcodes& opcodes) {
  opcodes.add("v_permlane16_swap_b32", swap_groups(16));
  if (opcodes.gpu.permlane32_swap) opcodes.add("v_permlane32_swap_b32", swap_groups(32));
  opcodes.add("v_permlane16_b32", gather(selected, true));
  opcodes.add("v_permlanex16_b32",
              gather([](u32 lane, u32 b, u32 c) { return selected(lane, b, c) ^ 16; }, true));
  opcodes.add("v_permlane16_var_b32",
              gather([](u32 lane, u32 b, u32) { return (lane & ~15U) | (b & 15); }, true));
  opcodes.add("v_permlanex16_var_b32",
              gather([](u32 lane, u32 b, u32) { return ((lane ^ 16) & ~15U) | (b & 15); }, true));
  opcodes.add("v_permlane64_b32", [](Binding& binding) {
    if (binding.gpu.wave_size != 64) throw Unsupported{"it needs a wave of 64"};
    gather([](u32 lane, u32, u32) { return lane ^ 32; }, false)(binding);
  });
  opcodes.add("v_permlane_bcast_b32", gather(broadcast_lane, false));
  opcodes.add("v_permlane_up_b32", gather(lower_lane, false));
  opcodes.add("v_permlane_down_b32", gather(higher_lane, false));
  opcodes.add("v_permlane_xor_b32", gather(xor_lane, false));
}

}  // namespace

LaneShuffle dpp_shuffle(const Binding& binding) {
  const Instruction& instruction = binding.instruction;
  for (const std::string_view modifier : split(instruction.modifiers)) {
    const std::string_view control = modifier.substr(0, modifier.find(':'));
    const std::string_view value = *instruction.modifier(control);
    const int amount = instruction.number(control);
    if (dpp_source(control, value, amount, 0) == -2) continue;
    LaneShuffle shuffle{.enabled = 0,
                        .missing_is_zero = binding.has("bound_ctrl") || control == "dpp8",
                        .fetches_inactive = binding.has("fi")};
    const u64 rows = instruction.number("row_mask", 15);
    const u64 banks = instruction.number("bank_mask", 15);
    for (int lane = 0; lane < binding.gpu.wave_size; ++lane) {
      shuffle.from[lane] = static_cast<i16>(dpp_source(control, value, amount, lane));
      shuffle.enabled |= u64{bit(rows, lane / 16) && bit(banks, lane / 4 % 4)} << lane;
    }
    return shuffle;
  }
  throw Unsupported{"the emulator does not know this DPP control"};
}

void add_cross_lane(Opcodes& opcodes) {
  add_single_lanes(opcodes);
  add_permlanes(opcodes);
  opcodes.add("v_nop v_pipeflush v_clrexcp",
              [](Binding& binding) { binding.executes(Unit::valu, [](Wave&, const Instruction&) {}); });
}

}  // namespace heddle::emulator
