// The asynchronous copies: cp.async, and TMA's bulk and tensor copies and reductions.
#include <algorithm>
#include <cstring>
#include <memory>

#include "machine.h"
#include "opcode.h"
#include "support/math.h"
#include "tensor_map.h"

namespace heddle::stand_in::ptx {
namespace {

// A run of bytes of a bulk copy. The first `bytes` are in global memory, and the rest lie outside the tensor.
struct Piece {
  Word shared;  // from the start of the buffer, before any swizzle
  Word global;
  int bytes;
  int total_bytes;
};

// A bulk copy between global memory and a buffer in shared memory.
struct Transfer {
  std::vector<Piece> pieces;  // each starts at a unit, and has whole units in all
  int swizzle_bytes = kUnitBytes;
  std::byte fill{0};
  const Type* element = nullptr;

  // Gives `use` each unit's offset in shared memory, its piece, and its offset in the piece.
  template <typename Use>
  void for_each_unit(Word buffer, const Use& use) const {
    for (const Piece& piece : pieces) {
      for (int at = 0; at < piece.total_bytes; at += kUnitBytes)
        use(swizzle(buffer + piece.shared + at, swizzle_bytes), piece, at);
    }
  }
};

TensorMap read_map(Step& step, const Operand& operand, int lane) {
  TensorMap map;
  const Place place = step.locate(Space::generic, operand, lane, TensorMap::kAlignment);
  std::memcpy(static_cast<void*>(&map), step.load(place, TensorMap::kBytes), sizeof map);
  if (map.signature != TensorMap::kSignature) throw Fault("there is no tensor map at that address");
  if (std::ssize(operand.parts) != map.rank) throw Fault("the tensor map has {} dimensions", map.rank);
  return map;
}

// One piece for each line of the box, and one more for any of it that lies before the tensor.
Transfer box_transfer(Step& step, const Operand& operand, int lane, bool stores) {
  const TensorMap map = read_map(step, operand, lane);
  std::array<std::int64_t, TensorMap::kMostDimensions> first = {};
  for (int i = 0; i < map.rank; ++i) first[i] = static_cast<std::int32_t>(step.read(operand.parts[i])[lane]);
  if (stores && std::ranges::min(first) < 0) throw Fault("a stored box has a negative coordinate");
  const int element_bytes = map.element->bytes();
  if (first[0] * element_bytes % kUnitBytes != 0)
    throw Fault("the box is misaligned: it starts at byte {} of a line", first[0] * element_bytes);

  Transfer transfer{{}, map.swizzle_bytes, map.fills_with_nan ? kPoisonByte : std::byte{0}, map.element};
  const int line_bytes = map.box[0] * element_bytes;
  const int pitch = std::max<int>(line_bytes, map.swizzle_bytes);
  const int before = std::clamp<std::int64_t>(-first[0], 0, map.box[0]) * element_bytes;
  const int inside = std::clamp<std::int64_t>(map.sizes[0] - first[0], 0, map.box[0]) * element_bytes;
  // A GPU stores the whole of a unit in which the tensor's line ends.
  const int end = stores ? round_up(inside, kUnitBytes) : inside;
  const Word lines = Word{1} * map.box[1] * map.box[2] * map.box[3] * map.box[4];
  for (Word line = 0; line < lines; ++line) {
    Word global = map.address + first[0] * element_bytes + before;
    bool is_inside = true;
    for (int i = 1, rest = line; i < map.rank; rest /= map.box[i++]) {
      const std::int64_t index = first[i] + rest % map.box[i];
      is_inside = is_inside && index >= 0 && index < map.sizes[i];
      global += static_cast<Word>(index) * map.stride_bytes[i];
    }
    if (before != 0) transfer.pieces.push_back({line * pitch, 0, 0, before});
    transfer.pieces.push_back(
        {line * pitch + before, global, is_inside ? end - before : 0, line_bytes - before});
  }
  return transfer;
}

int bulk_bytes(Step& step, int lane) {
  const int bytes = step.read(2)[lane];
  if (bytes < 0 || bytes % kUnitBytes != 0) throw Fault("a bulk copy cannot have {} bytes", bytes);
  return bytes;
}

// The modifiers of a bulk copy.
struct Bulk {
  explicit Bulk(Opcode& opcode)
      : is_tensor(opcode.take("tensor")),
        to(take_space(opcode)),
        from(take_space(opcode)),
        multicasts(opcode.take("multicast::cluster")) {
    if (is_tensor) opcode.take_any({"1d", "2d", "3d", "4d", "5d"}), opcode.take("tile");
    opcode.take_any({"mbarrier::complete_tx::bytes", "bulk_group"});
  }

  [[nodiscard]] int buffer_alignment() const { return is_tensor ? 128 : kUnitBytes; }
  [[nodiscard]] std::shared_ptr<const Transfer> transfer(Step& step, int lane) const {
    const bool stores = to == Space::global;
    const Operand& global = step.operand(stores ? 0 : 1);
    if (is_tensor) return std::make_shared<Transfer>(box_transfer(step, global, lane, stores));
    const int bytes = bulk_bytes(step, lane);
    return std::make_shared<Transfer>(
        Transfer{{{0, step.locate(Space::global, global, lane, kUnitBytes).offset, bytes, bytes}}});
  }

  bool is_tensor;
  Space to;
  Space from;
  bool multicasts;
};

void load_into(Step& step, const std::shared_ptr<const Transfer>& transfer, Block& block, Word buffer,
               Word signal) {
  Mbarrier& barrier = block.mbarrier(signal);
  transfer->for_each_unit(
      buffer, [&](Word unit, const Piece&, int) { block.shared.begin_copy_into(unit, kUnitBytes); });
  barrier.signallers.issue(step.instruction, [=, &block, &barrier] {
    int landed = 0;
    const std::byte* source = nullptr;
    transfer->for_each_unit(buffer, [&](Word unit, const Piece& piece, int at) {
      if (at == 0 && piece.bytes > 0) source = block.cluster.global.at(piece.global, piece.bytes);
      std::byte* const to = block.shared.end_copy_into(unit, kUnitBytes);
      std::fill_n(to, kUnitBytes, transfer->fill);
      if (at < piece.bytes) std::copy_n(source + at, std::min(piece.bytes - at, kUnitBytes), to);
      landed += kUnitBytes;
    });
    barrier.complete_bytes(landed);
  });
}

void bulk_load(Step& step, int lane, const Bulk& bulk) {
  const std::size_t signal_operand = bulk.is_tensor ? 2 : 3;
  const Place buffer = step.locate(bulk.to, step.operand(0), lane, bulk.buffer_alignment());
  const Place signal = step.locate(bulk.to, step.operand(signal_operand), lane, sizeof(Word));
  if (signal.block != buffer.block) throw Fault("the mbarrier is not in the block of the data");
  const auto transfer = bulk.transfer(step, lane);
  const Mask ranks = bulk.multicasts ? step.read(signal_operand + 1)[lane] & 0xFFFF : 1 << buffer.block->rank;
  for_lanes(ranks, [&](int rank) {
    load_into(step, transfer, buffer.block->cluster.running_block(rank), buffer.offset, signal.offset);
  });
}

void copy_between_blocks(Step& step, int lane) {
  const Place to = step.locate(Space::cluster, step.operand(0), lane, kUnitBytes);
  const Place from = step.locate(Space::shared, step.operand(1), lane, kUnitBytes);
  const Place signal = step.locate(Space::cluster, step.operand(3), lane, sizeof(Word));
  if (signal.block != to.block) throw Fault("the mbarrier is not in the block of the data");
  const int bytes = bulk_bytes(step, lane);
  Mbarrier& barrier = to.block->mbarrier(signal.offset);
  to.block->shared.begin_copy_into(to.offset, bytes);
  barrier.signallers.issue(step.instruction, [=, &barrier, issued = from.block->shared.now()] {
    const SharedMemory& source = from.block->cluster.running_block(from.block->rank).shared;
    std::byte* const target = to.block->shared.end_copy_into(to.offset, bytes);
    for (int at = 0; at < bytes; at += kUnitBytes)
      std::copy_n(source.read_async(from.offset + at, issued), kUnitBytes, target + at);
    barrier.complete_bytes(bytes);
  });
}

void reduce_into(std::byte* to, const std::byte* from, int bytes, const Combine& combine, int element_bytes) {
  for (int at = 0; at < bytes; at += element_bytes) {
    std::array<Word, 2> words = {};
    std::memcpy(words.data(), to + at, element_bytes);
    std::memcpy(&words[1], from + at, element_bytes);
    const Word result = combine(words[0], words[1]);
    std::memcpy(to + at, &result, element_bytes);
  }
}

// A reduction has an `operation`, and a `type` unless the tensor map gives that.
void bulk_store(Step& step, int lane, const Bulk& bulk, std::string_view operation, const Type* type) {
  const Place buffer = step.locate(bulk.from, step.operand(1), lane, bulk.buffer_alignment());
  const auto transfer = bulk.transfer(step, lane);
  const auto data = std::make_shared<std::vector<std::byte>>();
  Warp::Thread& thread = step.warp.threads[lane];
  thread.bulk_reads.issue(step.instruction, [=, issued = buffer.block->shared.now()] {
    transfer->for_each_unit(buffer.offset, [&](Word unit, const Piece& piece, int at) {
      if (at >= piece.bytes) return;
      const std::byte* const bytes = buffer.block->shared.read_async(unit, issued);
      data->insert(data->end(), bytes, bytes + kUnitBytes);
    });
  });
  if (bulk.is_tensor) type = transfer->element;
  const Combine combine = operation.empty() ? Combine() : combination(operation, *type);
  thread.bulk_writes.issue(step.instruction, [=] {
    const std::byte* from = data->data();
    for (const Piece& piece : transfer->pieces) {
      if (piece.bytes <= 0) continue;
      std::byte* const to = buffer.block->cluster.global.at(piece.global, piece.bytes);
      if (combine) {
        reduce_into(to, from, piece.bytes, combine, type->bytes());
      } else {
        std::copy_n(from, piece.bytes, to);
      }
      from += piece.bytes;
    }
  });
}

template <typename Body>
Action in_each_lane(Body body) {
  return [body](Step& step) {
    for_lanes(step.active, [&](int lane) { body(step, lane); });
    step.makes_progress = true;
  };
}

Action decode_bulk(Opcode& opcode) {
  if (opcode.take("commit_group")) {
    return in_each_lane([](Step& step, int lane) {
      step.warp.threads[lane].bulk_reads.commit();
      step.warp.threads[lane].bulk_writes.commit();
    });
  }
  if (opcode.take("wait_group")) {
    return in_each_lane([only_reads = opcode.take("read")](Step& step, int lane) {
      step.warp.threads[lane].bulk_reads.wait(step.read(0)[lane]);
      if (!only_reads) step.warp.threads[lane].bulk_writes.wait(step.read(0)[lane]);
    });
  }
  const bool prefetches = opcode.take("prefetch") && opcode.take("L2");
  const Bulk bulk(opcode);
  if (prefetches) {
    return in_each_lane([=](Step& step, int lane) {
      if (bulk.is_tensor) read_map(step, step.operand(0), lane);
    });
  }
  if (bulk.from == Space::global)
    return in_each_lane([=](Step& step, int lane) { bulk_load(step, lane, bulk); });
  if (bulk.to != Space::global) return in_each_lane(copy_between_blocks);
  const std::string_view operation = opcode.take("reduce") ? opcode.take_operation() : "";
  opcode.take("noftz");
  const Type* const type = operation.empty() || bulk.is_tensor ? nullptr : &opcode.take_type();
  return in_each_lane([=](Step& step, int lane) { bulk_store(step, lane, bulk, operation, type); });
}

// An operand after the size says how much is read. Zeros fill the rest.
void copy_small(Step& step, int lane, bool has_hint) {
  const std::size_t bytes = step.read(2)[lane];
  std::size_t read = bytes;
  if (step.count() > (has_hint ? 4U : 3U)) {
    const Word given = step.read(3)[lane];
    read = step.operand(3).is_predicate ? (given & 1) != 0 ? 0 : bytes : static_cast<std::uint32_t>(given);
  }
  if (read > bytes) throw Fault("it reads {} bytes for a copy of {}", read, bytes);
  const Place to = step.locate(Space::shared, step.operand(0), lane, bytes);
  const Place from = step.locate(Space::global, step.operand(1), lane, read > 0 ? bytes : 1);
  to.block->shared.begin_copy_into(to.offset, bytes);
  step.warp.threads[lane].copies.issue(step.instruction, [=] {
    std::byte* const target = to.block->shared.end_copy_into(to.offset, bytes);
    std::fill_n(target, bytes, std::byte{0});
    if (read > 0) std::copy_n(to.block->cluster.global.at(from.offset, read), read, target);
  });
}

Action arrive_after_copies(Opcode& opcode) {
  opcode.take("b64");
  const bool is_counted = opcode.take("noinc");
  return in_each_lane([is_counted, space = take_space(opcode)](Step& step, int lane) {
    Mbarrier& barrier =
        step.warp.block.mbarrier(step.locate(space, step.operand(0), lane, sizeof(Word)).offset);
    AsyncQueue& copies = step.warp.threads[lane].copies;
    if (!is_counted) barrier.add_pending_arrival();
    barrier.signallers.issue(step.instruction, [&barrier, &copies, so_far = copies.issued()] {
      copies.finish(so_far);
      barrier.arrive(1);
    });
  });
}

}  // namespace

Action decode_copy(Opcode& opcode) {
  if (opcode.name != "cp" || !opcode.take("async")) return {};
  const bool has_hint = opcode.take("L2::cache_hint");
  if (opcode.take("bulk")) return decode_bulk(opcode);
  if (opcode.take("mbarrier") && opcode.take("arrive")) return arrive_after_copies(opcode);
  if (const std::string_view kind = opcode.take_any({"commit_group", "wait_group", "wait_all"});
      !kind.empty()) {
    return in_each_lane([kind](Step& step, int lane) {
      AsyncQueue& copies = step.warp.threads[lane].copies;
      if (kind != "wait_group") copies.commit();
      if (kind != "commit_group") copies.wait(kind == "wait_all" ? 0 : step.read(0)[lane]);
    });
  }
  opcode.drop_cache_hints();
  if (take_space(opcode) != Space::shared || take_space(opcode) != Space::global) return {};
  return in_each_lane([=](Step& step, int lane) { copy_small(step, lane, has_hint); });
}

}  // namespace heddle::stand_in::ptx
