// Loads, stores and atomics, and the instructions that make addresses.
#include <cstring>

#include "machine.h"
#include "opcode.h"

namespace heddle::stand_in::ptx {
namespace {

constexpr int kLongestVector = 8;

// The modifiers of every access.
struct Access {
  explicit Access(Opcode& opcode)
      : space(take_space(opcode)), size(opcode.take_vector()), type(opcode.take_type()) {
    opcode.drop_cache_hints();
    is_shared_with_others = !opcode.take_any({"volatile", "relaxed", "acquire", "release"}).empty();
    opcode.drop_ordering();
  }

  [[nodiscard]] int bytes() const { return size * type.bytes(); }
  [[nodiscard]] Word element(const std::byte* vector, int index) const {
    Word word = 0;
    std::memcpy(&word, vector + index * type.bytes(), type.bytes());
    return type.is_signed() ? type.extend(word) : word;
  }
  void set_element(std::byte* vector, int index, Word word) const {
    std::memcpy(vector + index * type.bytes(), &word, type.bytes());
  }

  Space space;
  int size;
  Type type;
  bool is_shared_with_others;
};

Action load(const Access& access) {
  return [access](Step& step) {
    std::array<Lanes, kLongestVector> values;
    for_lanes(step.active, [&](int lane) {
      const Place place = step.locate(access.space, step.operand(1), lane, access.bytes());
      const std::byte* const bytes = step.load(place, access.bytes());
      for (int i = 0; i < access.size; ++i) values[i][lane] = access.element(bytes, i);
    });
    for (int i = 0; const Operand& target : step.vector(0, access.size)) step.write(target, values[i++]);
    if (access.is_shared_with_others) step.outcome = Step::Outcome::polls;
  };
}

void gather(Step& step, const Access& access, int lane, std::byte* to) {
  for (int i = 0; const Operand& source : step.vector(1, access.size))
    access.set_element(to, i++, step.read(source)[lane]);
}

Action store(const Access& access) {
  return [access](Step& step) {
    for_lanes(step.active, [&](int lane) {
      const Place place = step.locate(access.space, step.operand(0), lane, access.bytes());
      gather(step, access, lane, step.store(place, access.bytes()));
    });
    if (access.is_shared_with_others) step.outcome = Step::Outcome::signals;
  };
}

Action store_async(const Access& access) {
  return [access](Step& step) {
    for_lanes(step.active, [&](int lane) {
      const int bytes = access.bytes();
      const Place to = step.locate(Space::cluster, step.operand(0), lane, bytes);
      const Place signal = step.locate(Space::cluster, step.operand(2), lane, sizeof(Word));
      if (signal.block != to.block) throw Fault("the mbarrier is not in the block of the data");
      std::array<std::byte, kUnitBytes> data;
      gather(step, access, lane, data.data());
      Mbarrier& barrier = to.block->mbarrier(signal.offset);
      to.block->shared.begin_copy_into(to.offset, bytes);
      barrier.signallers.issue(step.instruction, [=, &barrier] {
        std::memcpy(to.block->shared.end_copy_into(to.offset, bytes), data.data(), bytes);
        barrier.complete_bytes(bytes);
      });
    });
    step.makes_progress = true;
  };
}

// atom has a result before its address, and red has none.
Action atomic(Opcode& opcode) {
  const std::size_t address = opcode.name == "atom" ? 1 : 0;
  const std::string_view operation = opcode.take_operation();
  opcode.take("noftz");
  const Access access(opcode);
  const bool compares = operation == "cas";
  const bool may_flush = access.type.name == "f32";  // subnormals, in global memory
  const Combine combine = combination(compares ? "exch" : operation, access.type);
  return [=](Step& step) {
    const auto sources = step.vector(address + (compares ? 2 : 1), access.size);
    std::array<Lanes, kLongestVector> olds;
    for_lanes(step.active, [&](int lane) {
      const Place place = step.locate(access.space, step.operand(address), lane, access.bytes());
      for (int i = 0; i < access.size; ++i) {
        const Word old = olds[i][lane] = access.element(step.load(place, access.bytes()), i);
        if (compares && access.type.rank(old) != access.type.rank(step.read(address + 1)[lane])) continue;
        const auto flush = [&](Word word) {
          return may_flush && place.block == nullptr && (word & 0x7F800000) == 0 ? word & 0x80000000 : word;
        };
        const Word updated = flush(combine(flush(old), flush(step.read(sources[i])[lane])));
        if (updated != old) access.set_element(step.store(place, access.bytes()), i, updated);
      }
    });
    step.outcome = Step::Outcome::polls;
    if (address == 0) return;
    for (int i = 0; const Operand& target : step.vector(0, access.size)) step.write(target, olds[i++]);
  };
}

// ldmatrix and stmatrix. Eight lanes give the addresses of each matrix's rows. A register has two adjacent
// elements of a row, or with .trans of a column.
Action move_matrices(Opcode& opcode) {
  if (!opcode.take("sync") || !opcode.take("aligned") || !opcode.take("m8n8") || !opcode.take("b16"))
    return {};
  const bool loads = opcode.name == "ldmatrix";
  const std::string_view number = opcode.take_any({"x1", "x2", "x4"});
  const int count = number.empty() ? 1 : number[1] - '0';
  const bool transposes = opcode.take("trans");
  const Space space = take_space(opcode);
  return [=](Step& step) {
    if (!step.converge()) return;
    const auto registers = step.vector(loads ? 0 : 1, count);
    std::array<Lanes, 4> values = {};
    for (int lane = 0; lane < 8 * count; ++lane) {
      const Place place = step.locate(space, step.operand(loads ? 1 : 0), lane, kUnitBytes);
      std::array<std::uint16_t, 8> elements;
      if (loads) std::memcpy(elements.data(), step.load(place, kUnitBytes), kUnitBytes);
      const Lanes& source = loads ? values[lane / 8] : step.read(registers[lane / 8]);
      for (int column = 0; column < 8; ++column) {
        const int index = transposes ? column * 8 + lane % 8 : lane % 8 * 8 + column;
        if (loads) {
          values[lane / 8][index / 2] |= Word{elements[column]} << index % 2 * 16;
        } else {
          elements[column] = source[index / 2] >> index % 2 * 16;
        }
      }
      if (!loads) std::memcpy(step.store(place, kUnitBytes), elements.data(), kUnitBytes);
    }
    for (int i = 0; loads && i < count; ++i) step.write(registers[i], values[i]);
  };
}

void transpose_matrix(Step& step) {
  if (!step.converge()) return;
  const Lanes& source = step.read(1);
  const auto element = [&](int row, int column) {
    return source[row * 4 + column / 2] >> column % 2 * 16 & 0xFFFF;
  };
  step.set(step.operand(0), [&](int lane) {
    return element(lane % 4 * 2, lane / 4) | element(lane % 4 * 2 + 1, lane / 4) << 16;
  });
}

Action convert_address(Opcode& opcode) {
  const bool to_generic = !opcode.take("to");
  const bool is_shared = take_space(opcode) != Space::global;
  opcode.take("u64");
  return [=](Step& step) {
    step.compute<1>(
        [=](Word a) { return is_shared ? (a & 0xFFFFFFFF) | (to_generic ? kSharedWindow : 0) : a; });
  };
}

void map_address(Step& step) {
  step.compute<2>(
      [](Word a, Word rank) { return (a & ~(Word{0xFF} << kRankShift)) | (rank & 0xFF) << kRankShift; });
}

}  // namespace

Action decode_access(Opcode& opcode) {
  const std::string_view name = opcode.name;
  if (name == "ld" || name == "ldu") return opcode.take("nc"), load(Access(opcode));
  if (name == "st" && opcode.take("async") && opcode.take("mbarrier::complete_tx::bytes"))
    return store_async(Access(opcode));
  if (name == "st") return store(Access(opcode));
  if (name == "atom" || name == "red") return atomic(opcode);
  if (name == "ldmatrix" || name == "stmatrix") return move_matrices(opcode);
  if (name == "cvta") return convert_address(opcode);
  if (name == "mapa") return take_space(opcode), opcode.take_type(), map_address;
  if (name != "movmatrix") return {};
  for (const std::string_view only : {"sync", "aligned", "m8n8", "trans", "b16"}) opcode.take(only);
  return transpose_matrix;
}

}  // namespace heddle::stand_in::ptx
