// The staged route: buffer loads into registers, then LDS writes. It can transpose or convert on the way.
#include <fmt/format.h>

#include "amd/codegen/lower/buffer_loads.h"
#include "amd/codegen/lower/loader.h"
#include "amd/codegen/lower/narrow_types.h"
#include "support/math.h"

namespace heddle::amd {
namespace {

class StagedLoader final : public Loader {
 public:
  StagedLoader(const LoaderSetup& setup, const std::vector<Load>& loads)
      : Loader(setup, kLongestLdsOffset),
        context_(setup.context),
        constants_(setup.constants),
        loads_(setup.context, setup.indices, tensor_, setup.window, sources_of(loads), tensor_.load_bytes) {
    const int source_step = tensor_.write_bytes * bits(tensor_.stored) / bits(tensor_.held);
    for (const Load& load : loads) {
      staging_.push_back(
          b_.vector(ceil_div(tensor_.load_bytes, 4), fmt::format("{} on its way to LDS", tensor_.name())));
      auto& targets = targets_.emplace_back();
      for (int byte = 0; byte < tensor_.load_bytes; byte += source_step) {
        const Index address = lds_address_of(tensor_, {load.source.line, load.source.byte + byte});
        targets.push_back(position_.add(address + setup.buffer * tensor_.ring.stride_bytes));
      }
    }
    position_.hold_in(setup.indices, File::vector);
  }

  [[nodiscard]] Reg address() const override { return loads_.address(); }

  [[nodiscard]] std::vector<Code> load(int index) const override {
    return {b_.capture([&] {
      loads_.load(index, staging_[index]).comment = fmt::format("load {} {}", tensor_.name(), index);
    })};
  }

  [[nodiscard]] std::vector<Code> write(int index) const override {
    std::vector<Code> pieces;
    Reg data = staging_[index];
    if (tensor_.held != tensor_.stored) {
      const int elements = 8 * tensor_.load_bytes / bits(tensor_.stored);
      data = b_.vector(ceil_div(elements * bits(tensor_.held), 32));
      pieces = convert(context_, constants_, tensor_.side, {staging_[index], tensor_.stored},
                       {data, tensor_.held}, elements);
    }
    int byte = 0;
    for (const SharedBases::Use& target : targets_[index]) {
      pieces.push_back(b_.capture([&] {
        Instruction& added = write_bytes(position_.base(target), data, byte);
        added.offset = target.offset;
        added.lds = position_.access();
        added.comment = fmt::format("write {} {}", tensor_.name(), index);
      }));
      byte += tensor_.write_bytes;
    }
    return pieces;
  }

 private:
  Instruction& write_bytes(Reg address, Reg data, int first_byte) const {
    const int bytes = tensor_.write_bytes;
    Reg part = data.slice(first_byte / 4, ceil_div(bytes, 4));
    if (first_byte % 2 == 1) part = b_.v(isa::v_lshrrev_b32, 8, part);
    const Opcode& high_half = bytes == 1 ? isa::ds_write_b8_d16_hi : isa::ds_write_b16_d16_hi;
    return b_.emit(first_byte % 4 >= 2 ? high_half : isa::ds_write(bytes), {address, part});
  }

  Context& context_;
  Constants& constants_;
  BufferLoads loads_;
  std::vector<Reg> staging_;
  std::vector<std::vector<SharedBases::Use>> targets_;  // by load, then by write
};

}  // namespace

std::unique_ptr<Loader> staged_loader(const LoaderSetup& setup) {
  return std::make_unique<StagedLoader>(setup, slice_loads(setup.context.tile, setup.tensor));
}

}  // namespace heddle::amd
