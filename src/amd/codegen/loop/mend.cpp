#include "amd/codegen/loop/mend.h"

#include <algorithm>
#include <numeric>

#include "amd/codegen/lower/ring_position.h"
#include "support/math.h"

namespace heddle::amd {
namespace {

constexpr int kLowDword = 0x03020100;  // as v_perm_b32 numbers its bytes
constexpr int kNextByte = 0x01010101;

int element_bytes(DataType type) { return std::max(1, bits(type) / 8); }

// A mend changes a buffer in place, and each byte belongs to one thread. So its writes are declared as reads
// too: they must follow the loads, and the head itself waits for them.
LdsEffect in_place_effect(Context& context, const TensorPlan& tensor, int slice) {
  return RingPosition(context, tensor, RingPosition::Use::read, 0).access(0, INT16_MAX, slice);
}

// Gives each of `count` items a thread of its own, in as many rounds as that takes.
void for_each_item(Context& context, int count, const std::function<void(Indices&, const Index&)>& body) {
  Builder& b = context.b;
  const int threads = context.plan.threads();
  const Variable first(b, 0);
  const Label again = b.label();
  if (count > threads) b.place(again);
  Indices indices(context);
  const Index item = Index::thread(threads) + (count > threads ? indices.bind(first) : 0);
  if (count % threads != 0) b.set_exec(b.into(b.lane_mask(), isa::v_cmp_lt_i32, indices(item), count));
  body(indices, item);
  if (count % threads != 0) b.set_exec(-1);
  if (count <= threads) return;
  first.add(threads);
  jump_if(first < count, again);
}

// The bytes of a piece that one access to LDS can move.
int chunk_bytes(const TensorPlan& tensor) {
  if (tensor.local != tensor.global || tensor.held != tensor.stored) return element_bytes(tensor.held);
  int bytes = piece_bytes(tensor);
  for (const int unit :
       {tensor.lds.line_bytes, tensor.lds.flip.bytes, tensor.lds.pad_bytes, tensor.ring.base,
        tensor.ring.stride_bytes, tensor.lds.pad_bytes == 0 ? 0 : tensor.lds.pad_interval_bytes})
    bytes = std::gcd(bytes, unit);
  return std::max(bytes < 4 ? 1 : bytes, element_bytes(tensor.held));
}

// Moves `data`, which has `unit` bytes in each register, down by `bytes`, and fills it up with zeros.
void shift_down(Builder& b, const std::vector<Reg>& data, int unit, int element, const Scalar& bytes) {
  const auto count = static_cast<int>(data.size());
  const auto at = [&](int i) { return i < count ? Operand(data[i]) : 0; };
  for (int step = std::max(unit, element) / unit; step < count; step *= 2) {
    when((bytes & step * unit) != 0, [&] {
      for (int i = 0; i < count; ++i) b.copy(data[i], at(i + step));
    });
  }
  if (element >= unit) return;
  const Scalar selector = (bytes & 3) * kNextByte + kLowDword;
  for (int i = 0; i < count; ++i) b.emit(isa::v_perm_b32, {data[i], at(i + 1), data[i], selector});
}

void mend_line_ends(Context& context, const TensorPlan& tensor, int slice, const Scalar& bits_inside,
                    const Scalar& cut_bits) {
  Builder& b = context.b;
  const int stored = element_bytes(tensor.stored);
  const int held = element_bytes(tensor.held);
  const int chunk = chunk_bytes(tensor);
  const int unit = std::min(chunk, 4);
  const Scalar first_byte = (bits_inside - cut_bits) >> 3;
  const Scalar moved = (piece_bytes(tensor) - divide_up(cut_bits, 8)) / stored * held;
  for_each_item(context, tensor.lines(), [&](Indices& indices, const Index& line) {
    const Index first = indices.bind(first_byte);
    Code writes;
    std::vector<Reg> data;
    for (int byte = 0; byte < piece_bytes(tensor); byte += chunk / held * stored) {
      const Reg address = b.in_vector(
          indices(lds_address_of(tensor, {line, first + byte}) + slice * tensor.ring.stride_bytes));
      const Reg part = b.into(b.vector(chunk / unit), isa::ds_read(chunk), address);
      b.last().lds = in_place_effect(context, tensor, slice);
      writes.push_back(instruction(isa::ds_write(chunk), {address, part}));
      writes.back().lds = b.last().lds;
      for (int i = 0; i < part.count; ++i) data.push_back(part[i]);
    }
    shift_down(b, data, unit, held, moved);
    for (int i = 0; bits(tensor.stored) < 8 && i < std::ssize(data); ++i) {
      const Scalar kept = saturating_sub(cut_bits, 8 * unit * i);
      b.emit(isa::v_and_b32, {data[i], select(kept >= 32, -1, (1 << kept) - 1), data[i]});
    }
    b.append(writes);
  });
}

}  // namespace

int piece_bytes(const TensorPlan& tensor) {
  if (tensor.route == Route::tdm) return 1;
  return tensor.route == Route::direct_to_vgpr ? tensor.read_bytes : tensor.load_bytes;
}

bool can_cut_a_piece(const TensorPlan& tensor) { return tensor.whole_bits % (8 * piece_bytes(tensor)) != 0; }

Scalar bits_of_cut_piece(const TensorPlan& tensor, const Scalar& bits) {
  return bits & (8 * piece_bytes(tensor) - 1);
}

bool can_mend_line_ends(const TensorPlan& tensor) {
  return is_power_of_two(piece_bytes(tensor)) && tensor.line_bytes() % piece_bytes(tensor) == 0 &&
         (bits(tensor.stored) >= 8 || tensor.held == tensor.stored);
}

Mend line_end_mend(Context& context, const TensorPlan& tensor, int slice, const Scalar& bits) {
  const Scalar cut = bits_of_cut_piece(tensor, bits);
  return {cut, [=, &context, &tensor] { mend_line_ends(context, tensor, slice, bits, cut); }};
}

Mend scale_mend(Context& context, const TensorPlan& tensor, int slice, const Scalar& k) {
  const int block = context.plan.type.operands[tensor.side].scale_block;
  const int unit = tensor.global.k_contiguous ? tensor.global.unit_span : tensor.global.line_span;
  const Scalar first = divide_up(k, block) * block;
  const Scalar end = divide_up(k, unit) * unit;
  const auto clear = [=, &context, &tensor](Indices& indices, const Index& row) {
    Builder& b = context.b;
    const Variable next(b, first);
    const Label again = b.label();
    const Reg zero = b.in_vector(0);
    b.place(again);
    const Index place = tensor.lds.address(tensor.local.place(row, indices.bind(next)));
    const Reg address = b.in_vector(indices(place + (tensor.ring.base + slice * tensor.ring.stride_bytes)));
    b.emit(isa::ds_write_b8, {address, zero}).lds = in_place_effect(context, tensor, slice);
    next.add(block);
    jump_if(next < end, again);
  };
  return {end - first, [=, &context, &tensor] { for_each_item(context, tensor.rows, clear); }};
}

void apply_mends(const std::vector<Mend>& mends, const std::function<void()>& before,
                 const std::function<void()>& after) {
  if (mends.empty()) return;
  Scalar any = 0;
  for (const Mend& mend : mends) any = any | mend.is_needed;
  when(any != 0, [&] {
    before();
    for (const Mend& mend : mends) when(mend.is_needed != 0, mend.emit);
    after();
  });
}

}  // namespace heddle::amd
