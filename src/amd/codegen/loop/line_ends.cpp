#include "amd/codegen/loop/line_ends.h"

#include <algorithm>

#include "amd/codegen/lower/buffer_loads.h"
#include "amd/codegen/lower/narrow_types.h"
#include "amd/codegen/lower/ring_position.h"
#include "support/math.h"

namespace heddle::amd {
namespace {

constexpr int kLoadsInFlight = 4;

// Each thread takes one element, or one byte of narrower ones, of one line's cut load.
void restore(Context& context, Constants& constants, const TensorPlan& tensor, const Window& window,
             int buffer, const Scalar& cut_bits) {
  Builder& b = context.b;
  const int bytes = std::max(1, bits(tensor.stored) / 8);
  const int per_line = piece_bytes(tensor) / bytes;
  const int threads = context.plan.threads();
  const int rounds = std::min(kLoadsInFlight, ceil_div(tensor.lines() * per_line, threads));
  const Reg descriptor = buffer_descriptor(context, window.corner, range_of(window, 1), {});
  const Scalar first_byte = (window.bits - cut_bits) >> 3;
  const Reg first_line = b.in_scalar(0);
  const Label again = b.label();
  b.place(again);

  Indices indices(context);
  const Index byte = Index::thread(threads) % per_line * bytes + indices.bind(first_byte);
  const Reg bits_left = b.v(isa::v_sub_u32, window.bits, indices(byte * 8));
  const Reg byte_inside = b.into(b.lane_mask(), isa::v_cmp_lt_i32, 0, bits_left);
  Code writes;
  for (int round = 0; round < rounds; ++round) {
    const Index line =
        Index::thread(threads) / per_line + round * (threads / per_line) + indices.bind(first_line);
    const Place source = window.in_memory({line, byte});
    const Reg start = b.v(isa::v_mul_lo_u32, window.line_stride, indices(source.line));
    const Reg offset = b.v(isa::v_add_u32, indices(source.byte), start);
    const Reg address =
        b.in_vector(indices(lds_address_of(tensor, {line, byte}) + buffer * tensor.ring.stride_bytes));
    const Reg line_inside = b.into(b.lane_mask(), isa::v_cmp_lt_i32, indices(line), window.lines);
    const Reg inside = b.into(b.lane_mask(), line_inside.count == 2 ? isa::s_and_b64 : isa::s_and_b32,
                              line_inside, byte_inside);
    b.set_exec(inside);
    Reg data = b.into(b.vector(ceil_div(bytes, 4)), isa::buffer_load(bytes), offset, descriptor, kNull);
    b.set_exec(-1);
    const Code write = b.capture([&] {
      b.set_exec(inside);
      if (bits(tensor.stored) < 8) data = b.v(isa::v_bfe_u32, data, 0, b.v(isa::v_min_u32, 8, bits_left));
      if (tensor.held != tensor.stored) {
        const Reg loaded = std::exchange(data, b.vector());
        for (const Code& piece :
             convert(context, constants, tensor.side, {loaded, tensor.stored}, {data, tensor.held}, 1))
          b.append(piece);
      }
      b.emit(isa::ds_write(std::max(1, bits(tensor.held) / 8)), {address, data}).lds =
          RingPosition(context, tensor, RingPosition::Use::write, 0).access();
    });
    writes.insert(writes.end(), write.begin(), write.end());
  }
  b.append(writes);
  b.set_exec(-1);
  b.emit(isa::s_add_u32, {first_line, first_line, rounds * (threads / per_line)});
  jump_if(Scalar(b, first_line) < window.lines, again);
}

}  // namespace

Mend line_end_fetch(Context& context, Constants& constants, const TensorPlan& tensor, const Window& window,
                    int buffer) {
  const Scalar cut = bits_of_cut_piece(tensor, window.bits);
  return {cut,
          [=, &context, &constants, &tensor] { restore(context, constants, tensor, window, buffer, cut); }};
}

}  // namespace heddle::amd
