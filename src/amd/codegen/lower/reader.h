// A Reader brings a tensor into the matrix instruction's input registers. It reads whole fragments, from LDS
// or straight from memory, and packs or converts them where the instruction needs that.
#pragma once

#include "amd/codegen/lower/accumulators.h"
#include "amd/codegen/lower/buffer_loads.h"
#include "amd/codegen/lower/pack.h"
#include "amd/codegen/lower/ring_position.h"

namespace heddle::amd {

// A fragment by its first tile and its first k step in the slice.
struct FragmentPlace {
  int tile;
  int step;
  int buffers_ahead = 0;  // of the read position
};

class Reader {
 public:
  // Reads may lie up to `reach` buffers ahead. Only a tensor that bypasses LDS needs its `window`.
  Reader(Context& context, Indices& indices, Constants& constants, const TensorPlan& tensor, int reach,
         const Window* window);

  // Allocates the registers of one fragment.
  [[nodiscard]] Reg allocate() const;
  // Reads a fragment, with one piece of code for each instruction.
  [[nodiscard]] std::vector<Code> read(const FragmentPlace& place, Reg fragment) const;
  [[nodiscard]] std::vector<Code> next_buffer() const {
    return direct_ ? std::vector<Code>{} : position_.advance();
  }
  // The global address of a tensor that bypasses LDS, which a Cursor advances.
  [[nodiscard]] Reg address() const { return direct_.value().address(); }

  struct Input {
    Reg registers;
    int scale_select = 0;
    std::vector<Code> packs;  // code that must run before the registers are used
    ImaginaryPart imaginary;
  };
  // The instruction's input for one tile and k step, from the fragment that holds them. If it needs packing,
  // it goes into `packed`, which is allocated on first use.
  Input input(Reg fragment, int tile, int step, Reg& packed) const;

 private:
  struct Planned {
    int first_register;
    SharedBases::Use address;  // or, without LDS, the load's number in `base`
  };
  [[nodiscard]] std::size_t number(const FragmentPlace& place) const;

  Context& context_;
  Constants& constants_;
  const TensorPlan& tensor_;
  TensorPlan shape_;  // tensor_, but with narrower reads where a partial window needs them
  int steps_;
  RingPosition position_;
  std::optional<BufferLoads> direct_;
  std::vector<std::vector<Planned>> fragments_;
};

}  // namespace heddle::amd
