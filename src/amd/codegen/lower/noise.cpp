#include "amd/codegen/lower/noise.h"

#include <cstdint>

#include "amd/codegen/lower/indices.h"

namespace heddle::amd {
namespace {

constexpr std::uint32_t kGoldenRatio = 0x9e3779b9;  // of 2^32

// The finaliser of MurmurHash3, less its last shift, since only the high bits are used.
Reg scrambled(Builder& b, Reg word) {
  word = b.v(isa::v_xor_b32, word, b.v(isa::v_lshrrev_b32, 16, word));
  word = b.v(isa::v_mul_lo_u32, word, b.in_scalar(std::uint32_t{0x85ebca6b}));
  word = b.v(isa::v_xor_b32, word, b.v(isa::v_lshrrev_b32, 13, word));
  return b.v(isa::v_mul_lo_u32, word, b.in_scalar(std::uint32_t{0xc2b2ae35}));
}

}  // namespace

Reg start_noise(Context& context, const Scalar& stream) {
  Builder& b = context.b;
  const Scalar seed = Arguments(context).word(Field::rounding_seed);
  const Reg of_launch = scrambled(b, b.in_vector(stream * static_cast<int>(kGoldenRatio) + seed));
  const Operand thread = Indices(context)(Index::thread(context.tile.thread_count()));
  return scrambled(b, b.v(isa::v_add_u32, thread, of_launch));
}

void step_noise(Builder& b, Reg noise) { b.emit(isa::v_add_u32, {noise, kGoldenRatio, noise}); }

}  // namespace heddle::amd
