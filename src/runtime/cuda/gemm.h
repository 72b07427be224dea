// One problem, ready to be launched on one GPU any number of times, from any threads.
#pragma once

#include "hopper/arguments.h"
#include "plan/hopper/routes.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/overlap.h"

namespace heddle::cuda {

// Those that the problem's type has no use for are ignored, and so is C if beta is 0.
struct Addresses {
  PerSide<Address> operands = {};
  Address c = 0;
  Address d = 0;
  PerSide<Address> scales = {};
  Address scale_c = 0;
  Address scale_d = 0;
  Address alpha_vector = 0;
  Address bias = 0;
  Address workspace = 0;  // aligned to 256 bytes, and no other launch's until this one ends

  [[nodiscard]] hopper::Alignments alignments() const;
};

class Gemm {
 public:
  // Compiles the kernels if the GPU does not have them yet. Throws a Rejection if the solution cannot serve.
  Gemm(Gpu& gpu, const Problem& problem, const hopper::Alignments& alignments, const Solution& solution);

  [[nodiscard]] const ProblemType& type() const { return plan_.type; }
  [[nodiscard]] std::int64_t workspace_bytes() const { return shape_.k == 0 ? 0 : launch_.workspace.bytes; }

  // Only enqueues, so it can be captured. The addresses are at least as aligned as was promised. Throws
  // an InputError if the output overlaps an input.
  void launch(const Addresses& addresses, const EpilogueArguments& scalars, Stream stream) const;

 private:
  void refuse_overlap(const Addresses& addresses, const EpilogueArguments& scalars) const;
  [[nodiscard]] PlacedMatrix output(Address address, const Strides& strides) const;
  void describe_operands(hopper::Arguments& arguments, const Addresses& addresses) const;
  void describe_output(hopper::Arguments& arguments, Address d) const;
  void enqueue(Function function, LaunchConfig config, unsigned cluster, hopper::Arguments& arguments) const;

  hopper::Arguments arguments_ = {};
  Gpu& gpu_;
  Shape shape_;
  hopper::Plan plan_;
  hopper::Launch launch_;
  Kernels kernels_;
  bool dependent_ = false;
};

}  // namespace heddle::cuda
