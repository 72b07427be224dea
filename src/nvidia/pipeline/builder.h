// The builders that the parts of a kernel emit into. They add the plan, the kernel's arguments and the
// thread's place in the grid to a ptx::Function.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "nvidia/pipeline/arguments.h"
#include "nvidia/plan/plan.h"
#include "nvidia/ptx/ptx.h"

namespace heddle::nvidia {

using ptx::at;
using ptx::Flow;
using ptx::Operand;
using ptx::Reg;
using ptx::Type;

inline constexpr std::string_view kArgumentSymbol = "arguments";
inline constexpr std::string_view kSharedSymbol = "block_memory";

// The members of this object name the kernel's arguments: code.load(kArguments.alpha) reads alpha.
inline constexpr Arguments kArguments = {};
// A D has block scales or an amax, and never both, so they share an argument.
inline constexpr const std::uint64_t& kAmaxAddress = kArguments.d_scales.address;

struct Quotient {
  Reg quotient;
  Reg remainder;
};

// This is slow beside a Divisor. Neither value is negative.
inline Quotient divide(const Reg& value, const Reg& divisor) {
  const Reg quotient = value.function().make(Type::i32, "div.u32", {value, divisor});
  return {quotient, value - quotient * divisor};
}

// The builder of any kernel. It has one parameter, whose members are named by those of `layout`.
class BasicBuilder : public ptx::Function {
 public:
  template <typename Layout>
  explicit BasicBuilder(const Layout* layout)
      : parameter(std::as_bytes(std::span(layout, 1))), parameter_alignment(alignof(Layout)) {}

  Reg load(const std::uint32_t& argument) { return load(Type::i32, "b32", &argument); }
  Reg load(const std::uint64_t& argument) { return load(Type::i64, "b64", &argument); }
  Reg load(const std::int64_t& argument) { return load(Type::i64, "b64", &argument); }
  Reg load(const float& argument) { return load(Type::f32, "f32", &argument); }
  Reg address_of(const TensorMap& argument);
  // The address of the tensor map that lies `index` places after `first` among the arguments.
  Reg address_of(const TensorMap& first, const Reg& index);
  Quotient divide(const Reg& value, const Divisor& argument);
  // Computes EvenPartition::begin(index).
  Reg begin_of(const PartitionArgument& argument, const Reg& index);
  // The address of element `index` of line `line`, in one matrix of a batch.
  Reg element_address(const MatrixArgument& argument, int element_bytes, const Reg& index, const Reg& line,
                      const Reg& batch);

  // Emits a TMA instruction. `policy` says how long its data stays in L2.
  void tma(const std::string& opcode, std::vector<Operand> operands, const Reg& policy);
  // Lane 0's value. This tells ptxas that it is the same in the whole warp, so that it uses uniform
  // registers.
  Reg uniform(const Reg& value) { return make(Type::i32, "shfl.sync.idx.b32", {value, 0, 31, -1}); }
  // Runs `body` in one thread, always the same one, of each warp in which `condition` holds.
  void elect_one(const Reg& condition, const Body& body);
  // All threads of the warp but one exit.
  void keep_one_thread() { emit_if(!elect(), "ret"); }
  // Programmatic dependent launch: until the wait returns, the previous kernel may read or write any memory.
  void wait_for_previous_kernel() { emit("griddepcontrol.wait"); }
  void release_next_kernel() { emit("griddepcontrol.launch_dependents"); }

  const std::span<const std::byte> parameter;
  const std::size_t parameter_alignment;

 protected:
  // The matrices whose address is that of an array, which holds the address of each of the batch.
  std::vector<const MatrixArgument*> pointer_arrays_;

 private:
  Reg elect();
  Reg load(Type type, std::string_view suffix, const void* argument);
  [[nodiscard]] std::uintptr_t offset_of(const void* argument) const;
};

// The builder of one of a plan's kernels, which take an Arguments.
class KernelBuilder : public BasicBuilder {
 public:
  explicit KernelBuilder(const Plan& plan);

  const Plan& plan;
};

struct Thread {
  Reg index;  // in the block
  Reg lane;
  Reg warp;       // in the warpgroup
  Reg warpgroup;  // the consumers come first, and the producer last
  Reg shared;     // the address of the block's shared memory
  Reg cluster;    // in the grid
  // The block's coordinates in its cluster. Its rank counts along M first, then N, then the splits of K.
  PerSide<Reg> block;
  Reg split;
};

// The builder of the GEMM kernel itself, as opposed to the helper kernels.
class GemmBuilder : public KernelBuilder {
 public:
  explicit GemmBuilder(const Plan& plan);

  // The StageLayout, which is a constant unless the plan fits its stages.
  Reg stages() { return of_layout(kArguments.stages, plan.stages); }
  Reg stage_bytes() { return of_layout(kArguments.stage_bytes, plan.stage_bytes); }
  Reg store_offset() { return of_layout(kArguments.store_offset, plan.store.offset); }
  Reg store_buffers() { return of_layout(kArguments.store_buffers, plan.store.buffers); }

  const Thread thread;

 private:
  Reg of_layout(const std::uint32_t& argument, int planned) {
    return plan.fits_stages() ? load(argument) : integer(planned);
  }
};

// The base of the parts from which a GEMM kernel is assembled. A part's constructor emits its set-up code.
class KernelPart {
 public:
  explicit KernelPart(GemmBuilder& code) : code_(code), plan_(code.plan), thread_(code.thread) {}
  virtual ~KernelPart() = default;

 protected:
  GemmBuilder& code_;
  const Plan& plan_;
  const Thread& thread_;
};

// The rank in this cluster of the block with the given coordinates.
Reg cluster_rank(const Plan& plan, const PerSide<Reg>& block, const Reg& split);

// Maps an address in this block's shared memory to the same address in the block of the given rank.
Reg map_to_block(const Reg& address, const Reg& rank);

}  // namespace heddle::nvidia
