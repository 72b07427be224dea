// What differs between the host codes that launch AMD kernels: Heddle's own, and the loader in each release
// of hipBLASLt (docs/reference/rocm-releases.md). Code asks a row for a fact, never for the release.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "amd/parameters/solution.h"
#include "target/arch.h"

namespace heddle::amd {

// The words that tell a Stream-K kernel its share of the work.
enum class StreamKWords : std::uint8_t {
  twelve,  // after all other arguments
  seven,   // after beta, with the steps of all tiles
  six,     // after beta
};

// The file that says which part of a lazy library has the solution of a given index.
enum class IndexMapping : std::uint8_t { none, shared, per_target };

// What follows the tile in the values of SynchronizerSizeCheck.
enum class SynchronizerCheck : std::uint8_t { threads, waves, waves_and_splits };

struct Release {
  Launcher launcher = Launcher::heddle;
  std::string_view name;              // as `--rocm` takes it
  std::array<int, 2> hipblaslt = {};  // the first two numbers of hipBLASLt's own version
  std::string_view revision;          // where the row was read
  std::vector<Arch> targets;

  // Files.
  bool shares_root = false;  // without lazy loading, all targets are in TensileLibrary.dat
  IndexMapping mapping = IndexMapping::none;

  // Tables. A kind that it lacks becomes a list without sizes.
  std::vector<std::string_view> metrics;  // of logic files, beside DeviceEfficiency
  bool has_range_tables = false;
  bool has_prediction_tables = false;
  bool selects_every_table = false;  // by a predicate of its own, as in GridBasedMatching

  // Problem types.
  bool names_fnuz = false;  // otherwise Float8 is whichever encoding the target has
  bool has_input_type_per_operand = false;
  bool has_swizzled_operands = false;
  bool has_block_scales = false;
  bool has_complex_types = false;
  bool has_gates_and_peers = false;  // UseGateResidual and FusedGemmA2A
  bool compares_type_of_e = false;
  bool has_hipblaslt_all = false;             // as an ActivationType beside `all`
  Activation last_activation = {};            // it refuses a library that names a later one
  std::vector<Activation> asked_activations;  // those that `hipblaslt_all` stands for

  // Solutions.
  bool compares_pci_ids = false;
  bool checks_intensity = false;
  bool checks_workgroups = false;    // WorkgroupNumberCheck
  bool checks_threads = false;       // LaunchLimits
  bool has_task_predicates = false;  // and with them the fields by which it ranks a Prediction table
  SynchronizerCheck synchronizer_check = SynchronizerCheck::threads;

  // Launches.
  int kern_args_version = 0;   // the latest that it packs in full
  bool passes_seed = false;    // of stochastic rounding
  bool numbers_drelu = false;  // next to dgelu, which moves the later activations up by one
  bool takes_lists = false;    // of a pointer for each batch; offsets into them end the arguments
  bool has_clusters = false;
  bool always_flat = false;     // otherwise only on targets whose workgroup IDs are in scalar registers
  bool chooses_splits = false;  // GlobalSplitU -1
  // With a split K it gives every kernel the workspace's strides for C and D, even one that writes D itself.
  bool hides_strides_when_split = false;
  bool always_passes_axis = false;  // to a reduction with an alpha vector
  bool sums_few_columns = false;    // it has a row-sum kernel for each even N below 32

  // Stream-K.
  std::array<int, 2> stream_k_modes = {};  // the first and the last; 0 for none
  StreamKWords stream_k_words = StreamKWords::twelve;
  bool knows_whole_tiles = false;  // StreamKForceDPOnly
  bool asks_for_parts = false;     // by null flags, and then runs a reduction kernel
  bool shares_empty_k = false;     // it counts one step for each tile if K is 0, and not none
  bool rounds_shares = false;      // to suit its own kernels
  bool takes_hand_written_stream_k = false;

  [[nodiscard]] bool knows(Arch arch) const;
  // As the parameter Launcher has it.
  [[nodiscard]] std::string_view launcher_name() const {
    return kLauncherNames.at(static_cast<std::size_t>(launcher));
  }
};

const Release& release_of(Launcher launcher);
// The loader that a library is written for if none is named.
Launcher usual_loader(Arch arch, int kern_args_version = 2);
// hipBLASLt's releases, the oldest first.
std::span<const Release> hipblaslt_releases();
// Takes a name, or a version of ROCm with its patch number. Throws an InputError that lists the names.
const Release& release_named(std::string_view name);
// The release that this version of hipBLASLt is or follows. Throws an InputError if it precedes them all.
const Release& release_of_hipblaslt(int major, int minor);

// The number by which a launch asks for the activation.
int activation_number(const Release& release, Activation activation);

}  // namespace heddle::amd
