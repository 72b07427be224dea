#include "amd/plan/release.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/error.h"

namespace heddle::amd {
namespace {

Release own_launches() {
  return {.kern_args_version = 3,
          .passes_seed = true,
          .always_passes_axis = true,
          .stream_k_modes = {1, 5},
          .shares_empty_k = true};
}

// Its version 2 of the arguments has no room for WorkGroupMappingXCC, which makes it version 1 in all but
// two bits.
Release rocm_6_3() {
  return {.launcher = Launcher::rocm_6_3,
          .name = "6.3",
          .hipblaslt = {0, 10},
          .revision = "ROCm/hipBLASLt 902dbb92",
          .targets = {Arch::gfx942, Arch::gfx90a, Arch::gfx1100, Arch::gfx1101, Arch::gfx1102, Arch::gfx1200,
                      Arch::gfx1201},
          .shares_root = true,
          .metrics = {"CUEfficiency"},
          .last_activation = Activation::silu,
          .asked_activations = {Activation::none, Activation::relu, Activation::gelu},
          .kern_args_version = 1,
          .hides_strides_when_split = true,
          .always_passes_axis = true,
          .sums_few_columns = true};
}

// The development branch between 6.3 and 6.4.
Release source_of_2024() {
  Release row = rocm_6_3();
  row.launcher = Launcher::hipblaslt_2024;
  row.name = "2024";
  row.hipblaslt = {0, 11};
  row.revision = "ROCm/hipBLASLt 7d9fb683";
  row.has_hipblaslt_all = true;
  row.checks_intensity = true;
  row.kern_args_version = 2;
  row.stream_k_modes = {1, 3};
  row.takes_hand_written_stream_k = true;
  return row;
}

Release rocm_6_4() {
  Release row = source_of_2024();
  row.launcher = Launcher::rocm_6_4;
  row.name = "6.4";
  row.hipblaslt = {0, 12};
  row.revision = "XiWeiGu/hipBLASLt-0.12.1-unofficial 57346f76";
  row.metrics.emplace_back("ExperimentalStreamK");
  row.has_swizzled_operands = true;
  row.checks_workgroups = true;
  row.shares_empty_k = true;
  return row;
}

// Stream-K's words changed several times while this release was made, and the revision that it shipped with
// was not to be had. So generated kernels take none.
Release rocm_7_0() {
  Release row = rocm_6_4();
  row.launcher = Launcher::rocm_7_0;
  row.name = "7.0";
  row.hipblaslt = {1, 0};
  row.revision = "ROCm/rocm-libraries 982a2e97, 7a129b5b and 9142eb8d";
  row.targets.push_back(Arch::gfx950);
  row.shares_root = false;
  row.mapping = IndexMapping::shared;
  row.has_prediction_tables = true;
  row.names_fnuz = true;
  row.compares_type_of_e = true;
  row.asked_activations.push_back(Activation::silu);
  row.has_task_predicates = true;
  row.synchronizer_check = SynchronizerCheck::waves;
  row.chooses_splits = true;
  row.stream_k_modes = {};
  return row;
}

// It may ask any mode of Stream-K for parts, and the words of mode 1 cannot say how many.
Release rocm_7_1() {
  Release row = rocm_7_0();
  row.launcher = Launcher::rocm_7_1;
  row.name = "7.1";
  row.hipblaslt = {1, 1};
  row.revision = "Debian's libhipblaslt1 7.1.1+dfsg-4";
  row.targets.insert(row.targets.end(), {Arch::gfx1150, Arch::gfx1151});
  row.has_range_tables = true;
  row.last_activation = Activation::clamp;
  row.asked_activations.push_back(Activation::clamp);
  row.synchronizer_check = SynchronizerCheck::waves_and_splits;
  row.hides_strides_when_split = false;
  row.stream_k_modes = {2, 3};
  row.stream_k_words = StreamKWords::seven;
  row.asks_for_parts = true;
  return row;
}

Release rocm_7_2() {
  Release row = rocm_7_1();
  row.launcher = Launcher::rocm_7_2;
  row.name = "7.2";
  row.hipblaslt = {1, 2};
  row.revision = "Debian's libhipblaslt1 7.2.4+dfsg-1~exp1";
  row.asked_activations.push_back(Activation::sigmoid);
  return row;
}

Release source_of_2026() {
  Release row = rocm_7_2();
  row.launcher = Launcher::hipblaslt_2026;
  row.name = "newest";
  row.hipblaslt = {1, 3};
  row.revision = "haampie-llms/rocm-libraries 3e4bfd5b; ROCm/rocm-libraries 009c708c, 000f79fe and 003add59";
  row.targets.push_back(Arch::gfx1250);
  row.mapping = IndexMapping::per_target;
  row.selects_every_table = true;
  row.has_input_type_per_operand = true;
  row.has_block_scales = true;
  row.has_complex_types = true;
  row.has_gates_and_peers = true;
  row.last_activation = Activation::drelu;
  row.compares_pci_ids = true;
  row.checks_threads = true;
  row.kern_args_version = 3;
  row.numbers_drelu = true;
  row.takes_lists = true;
  row.has_clusters = true;
  row.always_flat = true;
  row.always_passes_axis = false;
  row.sums_few_columns = false;
  row.stream_k_modes = {3, 5};
  row.stream_k_words = StreamKWords::six;
  row.knows_whole_tiles = true;
  row.rounds_shares = true;
  row.takes_hand_written_stream_k = false;
  return row;
}

// In the order of Launcher.
std::span<const Release> all_releases() {
  static const std::array kRows = {own_launches(), rocm_6_3(), source_of_2024(), rocm_6_4(),
                                   rocm_7_0(),     rocm_7_1(), rocm_7_2(),       source_of_2026()};
  return kRows;
}

}  // namespace

bool Release::knows(Arch arch) const { return std::ranges::count(targets, arch) > 0; }

const Release& release_of(Launcher launcher) { return all_releases()[static_cast<std::size_t>(launcher)]; }

Launcher usual_loader(Arch arch, int kern_args_version) {
  const Release& of_2024 = release_of(Launcher::hipblaslt_2024);
  const bool suits_2024 = of_2024.knows(arch) && kern_args_version <= of_2024.kern_args_version;
  return suits_2024 ? Launcher::hipblaslt_2024 : Launcher::hipblaslt_2026;
}

std::span<const Release> hipblaslt_releases() { return all_releases().subspan(1); }

const Release& release_named(std::string_view name) {
  const std::string_view without_patch = name.substr(0, name.find('.', name.find('.') + 1));
  const std::string_view patch = name.substr(without_patch.size());
  const bool is_version =
      patch.size() != 1 && patch.find_first_not_of("0123456789", 1) == std::string_view::npos;
  std::vector<std::string_view> names;
  for (const Release& release : hipblaslt_releases()) {
    if (is_version && release.name == without_patch) return release;
    names.push_back(release.name);
  }
  throw InputError("Heddle knows no release {} of ROCm. It knows {}", name, fmt::join(names, ", "));
}

const Release& release_of_hipblaslt(int major, int minor) {
  const std::span<const Release> releases = hipblaslt_releases();
  const auto later = std::ranges::upper_bound(releases, std::array{major, minor}, {}, &Release::hipblaslt);
  if (later == releases.begin()) {
    throw InputError("hipBLASLt {}.{} is older than that of ROCm {}, the first that Heddle knows", major,
                     minor, releases.front().name);
  }
  return *(later - 1);
}

int activation_number(const Release& release, Activation activation) {
  const int number = static_cast<int>(activation);
  if (!release.numbers_drelu || activation <= Activation::dgelu) return number;
  return activation == Activation::drelu ? static_cast<int>(Activation::dgelu) + 1 : number + 1;
}

}  // namespace heddle::amd
