// One input on its way from memory to the matrix instruction. A, B and their block scales are each described
// by one of these, and the generator loops over them.
#pragma once

#include <string_view>

#include "plan/amd/arguments.h"
#include "plan/amd/layout.h"
#include "plan/amd/tile.h"

namespace heddle {

enum class Content : std::uint8_t { elements, scales };

enum class Route : std::uint8_t {
  direct_to_lds,  // buffer loads that write LDS
  tdm,            // the tensor data mover
};

// The LDS buffers that a tensor's slices take turns in.
struct Ring {
  int base = 0;
  int buffer_bytes = 0;
  int stride_bytes = 0;
  int buffers = 2;
};

// What one group of LDS reads puts into registers.
struct Fragment {
  int tiles = 1;
  int steps = 1;
  int registers = 1;
};

struct TensorPlan {
  Side side = kA;
  Content content = Content::elements;
  Route route = Route::direct_to_lds;
  int cache_policy = 0;

  // A slice is what one LDS buffer holds: the macro tile's rows for `depth` of K.
  int rows = 0;
  int depth = 0;
  int slices = 1;  // in a trip of the main loop
  Arrangement global;
  int element_bits = 0;  // what its strides count

  int load_bytes = 0;  // that one lane moves in a buffer load
  int loads = 0;       // instructions that each wave issues for a slice
  int atom_tiles = 0;  // `atom_loads` consecutive loads bring so many of every wave's tiles, and no others
  int atom_loads = 0;

  LdsLayout lds;
  Ring ring;

  int read_bytes = 0;  // that one lane moves in an LDS read
  Fragment fragment;

  [[nodiscard]] bool is_scale() const { return content == Content::scales; }
  [[nodiscard]] int lines() const { return global.lines(rows, depth); }
  [[nodiscard]] int line_bytes() const { return global.line_bytes(rows, depth); }
  [[nodiscard]] Buffer buffer() const;
  [[nodiscard]] std::string_view name() const;  // as in parameter names: A, B, MXSA, MXSB
};

// One load instruction of a slice. With TDM `source` is the corner of the wave's share.
struct Load {
  Place source;
  Index lds_address;  // where the wave's first byte goes, in the ring's first buffer
};

std::vector<Load> slice_loads(const Tile& tile, const TensorPlan& tensor);

// The lines that each wave's TDM load covers.
int tdm_share_lines(const Tile& tile, const TensorPlan& tensor);

// One LDS read of a fragment.
struct Read {
  Index address;  // in the ring's first buffer
  int bytes;
  int first_register;
};

// The reads of the fragment that starts at `first_tile`, and at `first_step` of the slice.
std::vector<Read> fragment_reads(const Tile& tile, const TensorPlan& tensor, const Threads& who,
                                 int first_tile, int first_step);

}  // namespace heddle
