// The table of AMD GPUs. A row that starts from another states only what differs.
#include "amd/target/target.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "support/error.h"

namespace heddle::amd {
namespace {

// The groups of lanes 0 to 31, repeated for lanes 32 to 63.
std::vector<std::uint64_t> both_halves(std::vector<std::uint64_t> masks) {
  for (std::size_t i = 0, count = masks.size(); i < count; ++i) masks.push_back(masks[i] << 32);
  return masks;
}

Hardware gfx942() {
  return {
      .processor = "gfx942",
      .lanes = 64,
      .sgprs = 102,
      .vgprs = 256,
      .agprs = 256,
      .simd_file = 512,
      .vgpr_unit = 8,
      .simd_waves = 8,
      .lds_bytes = 64 << 10,
      .lds_file_bytes = 64 << 10,
      .lds_unit_bytes = 512,
      .lds_reads = {{4, 32, both_halves({0xffffffff})},
                    {8, 32, both_halves({0xffff, 0xffff0000})},
                    {16, 32, both_halves({0x00f0000f, 0x000f00f0, 0xf0000f00, 0x0f00f000})}},
      .lds_writes = {{4, 32, both_halves({0xffffffff})},
                     {8, 32, both_halves({0xffff, 0xffff0000})},
                     {16, 32, both_halves({0xff, 0xff00, 0xff0000, 0xff000000})}},
      .lds_latency_cycles = 96,
      .direct_to_lds_bytes = 4,
      .has_fp8_conversion = true,
      .has_packed_f32 = true,
      .has_wide_integers = true,
      .has_f64_atomic_add = true,
      .deals_to_chiplets = true,
      .encoding = {.constant_bus_slots = 1, .packs_scalar_pairs = true, .cache_control = CacheControl::sc_nt},
      .buffer = {.address_bits = 48, .size_bit = 64, .last_word = 0x20000},
      .counters = {.lds_bits = 4},
      .hazards = {.present = kMfmaOperands | kValuResult | kValuForwarding | kWideStoreData |
                             kM0BeforeLdsLoad | kClauseReplay,
                  .mfma_result_gap = 3,
                  .wide_store_gap = 2},
      .matrix = {.kind = MatrixKind::mfma},
      .entry = {WorkgroupIds::scalar_registers, Preload::by_firmware},
      .descriptor = {.reserved_sgprs = 6, .vgpr_block = 8, .counts_sgprs = true, .has_ieee_mode = true},
      .padding = {"s_nop", 0xbf800000, 64, 16},
      .elf = {.machine = 0x4c, .has_xnack_setting = true, .has_sramecc_setting = true},
      .rates = {.clock_ghz = 2.1,
                .memory_gb_per_s = 5300,
                .chiplets = 8,
                .issue_cycles = 4,
                .lds_ports = 1,
                .lds_bytes_per_cycle = 128,
                .load_bytes_per_cycle = 32,
                .wide_lds_write_cycles = 20}};
}

Hardware gfx950() {
  Hardware gpu = gfx942();
  gpu.processor = "gfx950";
  gpu.lds_bytes = gpu.lds_file_bytes = 160 << 10;
  gpu.lds_unit_bytes = 1280;
  gpu.lds_reads = {{4, 64, {~std::uint64_t{0}}},
                   {8, 64, both_halves({0xffffffff})},
                   {16, 64, both_halves({0x0ff0f00f, 0xf00f0ff0})}};
  gpu.transposing_reads = {{16, 8, 1}, {8, 8, 1}, {4, 8, 1}};
  gpu.direct_to_lds_bytes = 16;
  gpu.bounds_count_soffset = gpu.has_packed_narrowing = true;
  gpu.hazards.mfma_result_gap = 4;
  gpu.matrix.scales = ScaleOperand::one_block;
  gpu.elf.machine = 0x4f;
  gpu.rates.clock_ghz = 2.4;
  gpu.rates.memory_gb_per_s = 8000;
  gpu.rates.lds_bytes_per_cycle = 256;
  gpu.rates.load_bytes_per_cycle = 64;
  gpu.pci_device_id = 0x75a0;
  return gpu;
}

// The rates are those of one die of an MI250X, which HIP shows as a GPU of its own.
Hardware gfx90a() {
  Hardware gpu = gfx942();
  gpu.processor = "gfx90a";
  gpu.has_fp8_conversion = gpu.has_wide_integers = gpu.deals_to_chiplets = false;
  gpu.encoding.cache_control = CacheControl::glc_slc;
  gpu.hazards.present = (gpu.hazards.present & ~kValuForwarding) | kAccessPastF64Mfma;
  gpu.hazards.wide_store_gap = 1;
  gpu.elf.machine = 0x3f;
  gpu.rates.clock_ghz = 1.7;
  gpu.rates.memory_gb_per_s = 1600;
  gpu.rates.chiplets = 1;
  return gpu;
}

Hardware gfx1101() {
  // The lane groups are unpublished. These are consecutive lanes, as many as fill a port of 32 banks.
  const std::vector<LdsGroups> lds_groups = {
      {4, 32, {0xffffffff}}, {8, 32, {0xffff, 0xffff0000}}, {16, 32, {0xff, 0xff00, 0xff0000, 0xff000000}}};
  return {.processor = "gfx1101",
          .lanes = 32,
          .has_wave64_mode = true,
          .sgprs = 106,
          .vgprs = 256,
          .simd_file = 1536,
          .vgpr_unit = 24,
          .simd_waves = 16,
          .lds_bytes = 64 << 10,
          .lds_file_bytes = 128 << 10,
          .lds_unit_bytes = 1024,
          .lds_reads = lds_groups,
          .lds_writes = lds_groups,
          .lds_latency_cycles = 96,
          .bounds_count_soffset = true,
          .encoding = {.constant_bus_slots = 2,
                       .has_vop3_literal = true,
                       .has_null_register = true,
                       .spellings = kSizedAccess | kVectorCarry | kRenamedAlu | kHalfRegisters,
                       .cache_control = CacheControl::glc_slc},
          .buffer = {.address_bits = 48, .size_bit = 64, .last_word = 0x31004000},
          .counters = {.counts_stores = true, .lds_bits = 6},
          .hazards = {.present = kWmmaOperands | kTransResult, .vector_wait_states = true},
          .matrix = {.kind = MatrixKind::wmma},
          .entry = {WorkgroupIds::scalar_registers, Preload::never},
          .descriptor = {.reserved_sgprs = 2,
                         .vgpr_block = 8,
                         .has_ieee_mode = true,
                         .has_ordered_mode = true,
                         .has_wgp_mode = true},
          .padding = {"s_code_end", 0xbf9f0000, 128, 3},
          .elf = {.machine = 0x46},
          .rates = {.clock_ghz = 2.43,
                    .memory_gb_per_s = 624,
                    .chiplets = 1,
                    .issue_cycles = 1,
                    .lds_ports = 2,
                    .lds_bytes_per_cycle = 256,
                    .load_bytes_per_cycle = 64}};
}

// Another chip of the same design.
Hardware sibling(Hardware gpu, std::string_view processor, std::uint32_t machine, double clock_ghz,
                 double memory_gb_per_s) {
  gpu.processor = processor;
  gpu.elf.machine = machine;
  gpu.rates.clock_ghz = clock_ghz;
  gpu.rates.memory_gb_per_s = memory_gb_per_s;
  return gpu;
}

Hardware with_small_register_file(Hardware gpu) {
  gpu.simd_file = 1024;
  gpu.vgpr_unit = 16;
  return gpu;
}

Hardware gfx1100() {
  Hardware gpu = sibling(gfx1101(), "gfx1100", 0x41, 2.5, 960);
  gpu.entry.least_user_sgprs = 15;  // a wave of 32 lanes must start with 16 set, and x is one
  return gpu;
}

Hardware gfx1102() { return with_small_register_file(sibling(gfx1100(), "gfx1102", 0x47, 2.66, 288)); }

Hardware gfx1151() {
  Hardware gpu = sibling(gfx1101(), "gfx1151", 0x4a, 2.9, 256);
  gpu.hazards.present &= ~kTransResult;
  return gpu;
}

Hardware gfx1150() { return with_small_register_file(sibling(gfx1151(), "gfx1150", 0x43, 2.9, 128)); }

Hardware gfx1201() {
  Hardware gpu = sibling(gfx1101(), "gfx1201", 0x4e, 2.97, 640);
  gpu.bounds_count_soffset = false;
  gpu.has_split_barrier = gpu.has_fp8_conversion = true;
  gpu.encoding.spellings |= kScalarCarry | kNumberMinMax;
  gpu.encoding.cache_control = CacheControl::scope_and_hint;
  gpu.counters.split = true;
  gpu.entry.workgroup_ids = WorkgroupIds::trap_registers;
  gpu.descriptor.has_ieee_mode = false;
  gpu.hazards.present = kWmmaOperands | kScalarRewrite;
  return gpu;
}

Hardware gfx1200() { return sibling(gfx1201(), "gfx1200", 0x48, 3.13, 320); }

Hardware gfx1250() {
  Hardware gpu = gfx1201();
  gpu.processor = "gfx1250";
  gpu.has_wave64_mode = false;
  gpu.has_packed_f32 = gpu.has_wide_integers = gpu.has_f64_atomic_add = true;
  gpu.vgprs = gpu.simd_file = 1024;
  gpu.vgpr_unit = 16;
  gpu.simd_waves = 8;
  gpu.lds_bytes = gpu.lds_file_bytes = 320 << 10;
  gpu.lds_unit_bytes = 2048;
  // The lane groups are unpublished. These are consecutive lanes, as many as fill a port of 256 bytes.
  gpu.lds_reads =
      gpu.lds_writes = {{4, 64, {0xffffffff}}, {8, 64, {0xffffffff}}, {16, 64, {0xffff, 0xffff0000}}};
  gpu.transposing_reads = {{16, 16, 8}, {8, 8, 4}, {6, 12, 4, 32}, {4, 8, 8, 32}};
  gpu.bounds_count_soffset = gpu.has_tdm = gpu.has_prefetch = gpu.has_packed_narrowing = true;
  gpu.max_cluster = 16;
  gpu.buffer = {.address_bits = 57, .size_bit = 57, .last_word = 0};
  gpu.counters.counts_replays = true;
  // The gap is that of stepping A0, which is safe on B0 too.
  gpu.hazards = {.present = kWmmaOperands | kTransOverlap, .vector_wait_states = true, .wmma_gap = 4};
  gpu.matrix.scales = ScaleOperand::whole_row;
  gpu.matrix.scales_in_first_bank = gpu.matrix.has_reuse_hints = true;
  gpu.matrix.has_issue_mode = gpu.matrix.has_32x16_fp4 = gpu.matrix.has_float_scales = true;
  gpu.entry = {
      .workgroup_ids = WorkgroupIds::trap_registers, .preload = Preload::always, .needs_safe_opening = true};
  gpu.descriptor = {.reserved_sgprs = 2, .vgpr_block = 16, .has_ordered_mode = true};
  gpu.elf = {.machine = 0x49, .strict_machine = 0xeb, .has_sramecc_setting = true};
  gpu.rates = {.clock_ghz = 2.4,
               .memory_gb_per_s = 23300,
               .chiplets = 8,
               .issue_cycles = 1,
               .lds_ports = 2,
               .lds_bytes_per_cycle = 512,
               .load_bytes_per_cycle = 128};
  return gpu;
}

const std::vector<Target>& all_targets() {
  static const std::vector<Target> targets = [] {
    std::vector<Target> listed;
    for (const Hardware& gpu : known_hardware()) {
      if (const std::optional<Arch> arch = arch_named(gpu.processor)) listed.push_back({gpu, *arch});
    }
    return listed;
  }();
  return targets;
}

}  // namespace

std::span<const Hardware> known_hardware() {
  static const std::vector<Hardware> rows = {gfx942(),  gfx950(),  gfx1250(), gfx90a(),  gfx1100(), gfx1101(),
                                             gfx1102(), gfx1150(), gfx1151(), gfx1200(), gfx1201()};
  return rows;
}

std::vector<Arch> supported_archs() {
  std::vector<Arch> archs;
  for (const Target& target : all_targets()) archs.push_back(target.arch);
  return archs;
}

std::string supported_names() {
  std::vector<std::string_view> names;
  for (const Target& target : all_targets()) names.push_back(target.processor);
  return fmt::format("{} and {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

bool is_supported(Arch arch) { return std::ranges::count(all_targets(), arch, &Target::arch) > 0; }

const Target& target_of(Arch arch) {
  const auto found = std::ranges::find(all_targets(), arch, &Target::arch);
  if (found == all_targets().end()) throw InternalError("{} is not an AMD target", name(arch));
  return *found;
}

bool has_conversion(const Target& target, DataType type) {
  const bool is_fnuz = type == DataType::e4m3_fnuz || type == DataType::e5m2_fnuz;
  if (is_fnuz || type == DataType::e4m3 || type == DataType::e5m2)
    return target.has_fp8_conversion && is_fnuz == has_fnuz_floats(target.arch);
  return type == DataType::f16 || type == DataType::bf16 || type == DataType::f32;
}

}  // namespace heddle::amd
