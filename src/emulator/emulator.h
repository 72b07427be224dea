// Runs an AMD kernel on the CPU, checks it and estimates its cycles (docs/reference/emulator.md).
//
//   const Program program = Program::from_code_object(bytes);
//   Memory memory;
//   const std::uint64_t d = memory.allocate("d", 4096);
//   Launch launch{.grid = {4, 1, 1}, .block = {256, 1, 1}};
//   launch.add_argument(d);
//   const Run run = emulate(program, launch, memory);
//
// What is wrong with a kernel comes back as findings. What keeps it from being run at all (a broken
// file, an unknown instruction, a limit) is thrown as an InputError.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "emulator/memory.h"
#include "emulator/target/gpu.h"
#include "emulator/timing/options.h"
#include "emulator/timing/timeline.h"
#include "emulator/timing/trace.h"

namespace heddle::emulator {

struct Kernel;
class Observer;

// A code object. Copies share their decoded kernels, and any thread may use one.
class Program {
 public:
  // With the code object's `assembly`, findings carry line numbers. Error messages call the file `name`.
  static Program from_code_object(std::string bytes, std::string assembly = {},
                                  std::string name = "code object");
  static Program from_assembly(std::string assembly, std::string name = "assembly");

  // A0 if the code is built for gfx1250-strict.
  [[nodiscard]] Stepping stepping() const;
  [[nodiscard]] std::vector<std::string> kernel_names() const;
  // A kernel is decoded on first use. An empty name means the only kernel.
  [[nodiscard]] const Kernel& kernel(std::string_view name = {}) const;
  // The index of the instruction that each label of a kernel stands before.
  [[nodiscard]] std::map<std::string, std::uint32_t, std::less<>> labels(const Kernel& kernel) const;

 private:
  struct Contents;
  std::shared_ptr<Contents> contents_;
};

using Dim3 = std::array<std::uint32_t, 3>;

struct Launch {
  std::string kernel;        // may be empty if the program has only one
  Dim3 grid = {1, 1, 1};     // in workgroups
  Dim3 block = {1, 1, 1};    // in threads
  Dim3 cluster = {1, 1, 1};  // in workgroups; only on a GPU that has clusters
  Stepping stepping = Stepping::b0;
  std::uint32_t dynamic_lds_bytes = 0;
  std::string arguments;  // the bytes of the kernel-argument segment

  std::vector<Dim3> workgroups;  // run only these, and the rest of their clusters; empty: the whole grid
  // How many of the grid's workgroups each of those stands for in the cycle model; by default 1.
  std::map<Dim3, std::uint64_t> stands_for;
  std::uint64_t order_seed = 0;  // 0: workgroups start in rising order; otherwise shuffled
  int threads = 0;               // 0: one for each core
  bool model_cycles = true;
  timing::Options timing;
  std::uint64_t max_steps = 20'000'000;  // instructions that one workgroup may execute
  Observer* observer = nullptr;          // machine/observer.h; with one, the launch runs on one thread

  template <typename T>
    requires std::is_arithmetic_v<T>
  void add_argument(T value) {
    arguments.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
};

enum class FindingKind {
  wrong_result,  // only made by callers that compare the output with a reference, or with another kernel's
  missing_wait,
  lds_race,
  global_race,
  hazard,
  out_of_bounds,
  uninitialised,
  deadlock,
};

std::string_view name_of(FindingKind kind);

// One execution of an instruction.
struct Site {
  std::string text;
  std::uint64_t offset = 0;  // in bytes from the kernel's entry
  int line = 0;              // in the assembly; 0 without one
  Dim3 workgroup = {};
  int wave = 0;
};

// A fault is reported once for each kind and pair of instructions, however often it happens.
struct Finding {
  FindingKind kind = FindingKind::wrong_result;
  std::string message;
  std::vector<Site> instructions;        // the earlier one first
  std::optional<std::uint64_t> address;  // in LDS or in global memory
  std::optional<Site> original;          // in the kernel that this one was compared with
};

struct Stall {
  std::string reason;        // what the wave waited for
  std::uint64_t cycles = 0;  // per wave, on average
  std::uint64_t main_loop_cycles = 0;
};

struct Run {
  std::vector<Finding> findings;
  std::vector<Finding> warnings;    // hazards that working kernels are known to have; a run stays valid
  std::uint64_t workgroups = 0;     // the workgroups that were run
  std::uint64_t instructions = 0;   // executed, summed over the waves
  std::uint64_t multiply_adds = 0;  // done by matrix instructions

  std::uint64_t lds_conflict_cycles = 0;  // over the workgroups that were run
  std::uint64_t main_loop_read_conflict_cycles = 0;

  // The cycle model's estimates.
  std::uint64_t cycles = 0;          // the whole grid on the whole device
  double main_loop_matrix_busy = 0;  // 0 to 1, in the steady state of the main loop
  double main_loop_cycles = 0;       // per iteration; 0 if the main loop did not run
  std::vector<Stall> stalls;         // longest first
  timing::Timeline timeline;
  timing::Round first_round;  // its turns, like the timeline, only on request
  Profile profile;            // the record that the estimates were made from

  [[nodiscard]] bool valid() const { return findings.empty(); }
};

Run emulate(const Program& program, const Launch& launch, Memory& memory);

}  // namespace heddle::emulator
