#include "amd/codegen/lower/reader.h"

#include <fmt/format.h>

#include "amd/codegen/lower/complex_input.h"
#include "amd/codegen/lower/narrow_types.h"

namespace heddle::amd {
namespace {

const Opcode& read_opcode(const TensorPlan& tensor) {
  if (tensor.transposing == nullptr) return isa::ds_read(tensor.read_bytes);
  if (tensor.transposing->element_bits == 16)
    return tensor.read_bytes == 8 ? isa::ds_read_b64_tr_b16 : isa::ds_load_tr16_b128;
  if (tensor.transposing->element_bits == 6) return isa::ds_load_tr6_b96;
  return tensor.transposing->element_bits == 8 ? isa::ds_read_b64_tr_b8 : isa::ds_read_b64_tr_b4;
}

}  // namespace

Reader::Reader(Context& context, Indices& indices, Constants& constants, const TensorPlan& tensor, int reach,
               const Window* window)
    : context_(context),
      constants_(constants),
      tensor_(tensor),
      shape_(tensor),
      steps_(context.tile.k_steps() * tensor.depth / context.tile.depth),
      position_(context, tensor, RingPosition::Use::read, kLongestLdsOffset) {
  const bool direct = tensor.route == Route::direct_to_vgpr;
  if (direct && window->partial && tensor.whole_bits % (8 * tensor.read_bytes) != 0)
    shape_.read_bytes = bits(tensor.held) / 8;
  const Threads who = context.tile.threads();
  const int tiles = context.tile.wave_tiles[tensor.side];
  std::vector<Place> places;
  fragments_.resize(number({0, 0, reach + 1}));
  for (int step = 0; step < steps_; step += tensor.fragment.steps) {
    for (int tile = 0; tile < tiles; tile += tensor.fragment.tiles) {
      for (const Read& read : fragment_reads(context.tile, shape_, who, tile, step)) {
        for (int ahead = 0; ahead <= reach; ++ahead) {
          const SharedBases::Use address =
              direct ? SharedBases::Use{static_cast<int>(places.size()), 0}
                     : position_.add(read.address + ahead * tensor.ring.stride_bytes);
          fragments_[number({tile, step, ahead})].push_back({read.first_register, address});
        }
        if (direct) places.push_back(read.place);
      }
    }
  }
  if (direct) {
    direct_.emplace(context, indices, tensor, *window, places, shape_.read_bytes);
  } else {
    position_.hold_in(indices, File::vector);
  }
}

std::size_t Reader::number(const FragmentPlace& place) const {
  return (static_cast<std::size_t>(place.buffers_ahead) * steps_ + place.step) *
             context_.tile.wave_tiles[tensor_.side] +
         place.tile;
}

Reg Reader::allocate() const {
  const Reg fragment =
      context_.b.vector(fragment_registers(context_.tile, shape_), std::string(tensor_.name()));
  context_.b.describe(fragment).low = tensor_.is_scale() && context_.target.matrix.scales_in_first_bank;
  return fragment;
}

std::vector<Code> Reader::read(const FragmentPlace& place, Reg fragment) const {
  Builder& b = context_.b;
  std::vector<Code> pieces;
  for (const Planned& read : fragments_.at(number(place))) {
    const Reg result = fragment.slice(read.first_register, (shape_.read_bytes + 3) / 4);
    pieces.push_back(b.capture([&] {
      Instruction& added = direct_ ? direct_->load(read.address.base, result)
                                   : b.emit(read_opcode(tensor_), {result, position_.base(read.address)});
      added.comment = fmt::format("read {} tile {}, k step {}", tensor_.name(), place.tile, place.step);
      if (direct_) return;
      added.offset = read.address.offset;
      added.lds = position_.access(place.tile, place.tile + tensor_.fragment.tiles, place.buffers_ahead);
    }));
  }
  return pieces;
}

Reader::Input Reader::input(Reg fragment, int tile, int step, Reg& packed) const {
  const Fragment& shape = tensor_.fragment;
  if (tensor_.is_scale()) return {fragment, tile % shape.tiles + shape.tiles * (step % shape.steps)};
  Builder& b = context_.b;
  const std::vector<int> bytes = operand_bytes(context_.tile, shape_, tile % shape.tiles, step % shape.steps);
  if (is_complex(tensor_.held))
    return complex_input(context_, constants_, tensor_.side, fragment, bytes, packed);
  std::optional<Reg> held = in_place(fragment, bytes);
  const DataType multiplied =
      tensor_.content == Content::metadata ? tensor_.held : context_.tile.input(tensor_.side);
  const bool converts = tensor_.held != multiplied && multiplied != DataType::xf32;
  if (held && !converts) return {*held};

  const int elements = context_.tile.lane_elements() / tensor_.k_span;
  if (packed.count == 0)
    packed = b.vector((elements * bits(multiplied) + 31) / 32, fmt::format("{}, packed", tensor_.name()));
  Input result{packed};
  if (!held) {
    held = converts ? b.vector(static_cast<int>(bytes.size()) / 4) : packed;
    result.packs = gather(b, constants_, fragment, bytes, *held);
  }
  if (converts) {
    for (Code& piece :
         convert(context_, constants_, tensor_.side, {*held, tensor_.held}, {packed, multiplied}, elements))
      result.packs.push_back(std::move(piece));
  }
  for (Code& piece : result.packs)
    piece.back().comment = fmt::format("pack {} tile {}", tensor_.name(), tile);
  return result;
}

}  // namespace heddle::amd
