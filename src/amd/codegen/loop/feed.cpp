#include "amd/codegen/loop/feed.h"

#include <fmt/format.h>

#include <algorithm>

namespace heddle::amd {

using custom::StreamKind;

std::vector<Code> Feed::in_stream(StreamKind kind, std::vector<Code> pieces, int step) const {
  using enum custom::StreamTensor;
  const custom::StreamTensor whose = tensor.content == Content::metadata ? m
                                     : tensor.is_scale()                 ? std::array{sa, sb}[tensor.side]
                                                                         : std::array{a, b}[tensor.side];
  for (Code& piece : pieces) {
    for (Instruction& instruction : piece)
      instruction.stream = {kind, whose, static_cast<std::uint8_t>(step)};
  }
  return pieces;
}

std::vector<Code> Feed::load(int index) const { return in_stream(StreamKind::gr, loader->load(index)); }

std::vector<Code> Feed::write(int index) const { return in_stream(StreamKind::lw, loader->write(index)); }

std::vector<Code> Feed::read(const FragmentPlace& place, Reg fragment, bool for_next_iteration) const {
  return in_stream(uses_lds() ? StreamKind::lr : StreamKind::gr, reader->read(place, fragment),
                   uses_lds() && for_next_iteration ? 1 : 0);
}

// Where the write position is held in several registers, the table format has only the last update in
// `lw_swap`. The pieces ahead of that go with the LDS writes, or with the address advance if the loads write
// LDS themselves. In that case the piece that works out the distance to the next buffer does so only if loads
// follow it.
std::vector<Code> Feed::next_write_buffer(bool loads_follow) const {
  std::vector<Code> pieces = in_stream(StreamKind::lw_swap, loader->next_buffer());
  const auto updates_address = [&](const Code& piece) { return piece.back().op == pieces.back().back().op; };
  if (std::ranges::count_if(pieces, updates_address) < 2) return pieces;
  const bool is_direct = tensor.writes_lds_itself();
  for (Code& piece : std::span(pieces).first(pieces.size() - 1)) {
    if (is_direct && !loads_follow && !updates_address(piece)) continue;
    for (Instruction& instruction : piece)
      instruction.stream.kind = is_direct ? StreamKind::gr_inc : StreamKind::lw;
  }
  return pieces;
}

std::vector<Code> Feed::next_read_buffer() const {
  return in_stream(StreamKind::lr_swap, reader->next_buffer());
}

std::vector<Code> Feeds::advance(const Feed& feed, int slice) const {
  std::vector<Code> pieces;
  if (feed.cursor) {
    pieces = {context.b.capture([&] { feed.cursor->step(slice); }),
              context.b.capture([&] { feed.cursor->wrap(slice); })};
    pieces.front().front().comment = fmt::format("advance {}", feed.tensor.name());
    pieces = feed.in_stream(StreamKind::gr_inc, std::move(pieces));
  }
  if (feed.prefetcher) {
    for (Code& piece : feed.prefetcher->next(slice)) {
      for (Instruction& instruction : piece) instruction.stream = {StreamKind::prefetch};
      pieces.push_back(std::move(piece));
    }
  }
  return pieces;
}

Code Feeds::barrier() const {
  return context.b.capture([&] { context.b.barrier(); });
}

Code Feeds::product(PerSide<int> tiles, const std::vector<const Reader::Input*>& inputs) {
  constexpr std::uint32_t kUnitScales = 0x7f7f7f7f;
  PerSide<Factor> factors;
  for (std::size_t i = 0; i < all.size(); ++i) {
    Factor& factor = factors[all[i].tensor.side];
    if (all[i].tensor.is_scale()) {
      factor.scale = inputs[i]->registers;
      factor.scale_select = inputs[i]->scale_select;
    } else {
      (all[i].tensor.content == Content::metadata ? factor.metadata : factor.elements) = inputs[i]->registers;
      factor.imaginary = inputs[i]->imaginary;
    }
  }
  for (Factor& factor : factors) {
    if (!context.tile.instruction.scaled || !factor.scale.is_constant()) continue;
    factor.scale = constants.vector(kUnitScales, kScaleBlock / context.plan.scale_block());
    context.b.describe(factor.scale.reg).low = true;
  }
  return context.b.capture([&] { accumulators.multiply(tiles, factors); });
}

}  // namespace heddle::amd
