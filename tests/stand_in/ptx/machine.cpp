#include "machine.h"

#include "opcode.h"

namespace heddle::stand_in::ptx {
namespace {

// Launches take turns, and reuse each other's registers to spare the page faults.
std::deque<Register> all_registers;
std::vector<Register*> free_registers;

}  // namespace

RegisterFile::~RegisterFile() {
  for (Register* one : registers_) {
    if (one != nullptr) free_registers.push_back(one);
  }
}

Register& RegisterFile::make(int index) {
  if (free_registers.empty()) free_registers.push_back(&all_registers.emplace_back());
  Register& made = *(registers_[index] = free_registers.back());
  free_registers.pop_back();
  made.lanes.fill(kPoison);
  made.wgmma_writers = made.wgmma_readers = 0;
  made.written_after_fences = -1;
  return made;
}

Mbarrier& Block::mbarrier(Word offset) {
  const auto found = mbarriers.find(offset);
  if (found != mbarriers.end()) return found->second;
  throw Fault("the block of rank {} has initialised no mbarrier at {}", rank,
              static_cast<std::int64_t>(offset - SharedMemory::kFirstOffset));
}

Block& Cluster::running_block(Word rank) {
  if (rank >= blocks.size()) throw Fault("a cluster of {} blocks has no rank {}", blocks.size(), rank);
  if (blocks[rank].live_warps == 0) throw Fault("the block of rank {} has already exited", rank);
  return blocks[rank];
}

Step::Step(Warp& warp, const Instruction& instruction, Mask path)
    : warp(warp), instruction(instruction), path(path), active(path) {
  if (instruction.guard.reg >= 0) active = truth(instruction.guard);
}

std::span<const Operand> Step::vector(std::size_t index, std::size_t size) const {
  const Operand& whole = operand(index);
  const auto parts = whole.parts.empty() ? std::span(&whole, 1) : std::span(whole.parts);
  if (parts.size() != size) throw Fault("a vector has {} registers and needs {}", parts.size(), size);
  return parts;
}

const Lanes& Step::read(const Operand& operand) {
  if (operand.constant != nullptr) return *operand.constant;
  if (operand.reg < 0) throw Fault("an operand is not a value");
  const Register& source = warp.registers[operand.reg];
  if (source.wgmma_writers != 0) throw Fault("it reads an accumulator of a wgmma in flight");
  return source.lanes;
}

Word Step::uniform(std::size_t index) {
  const Lanes& values = read(index);
  const Word first = values[std::countr_zero(active)];
  for_lanes(active, [&](int lane) {
    if (static_cast<std::uint32_t>(values[lane] ^ first) != 0)
      throw Fault("operand {} differs between lanes", index + 1);
  });
  return first;
}

Mask Step::truth(const Operand& operand) {
  const Lanes& values = read(operand);
  Mask mask = 0;
  for (int lane = 0; lane < kLanes; ++lane) mask |= static_cast<Mask>(values[lane] & 1) << lane;
  return (operand.is_negated ? ~mask : mask) & active;
}

void Step::write(const Operand& operand, const Lanes& values) {
  if (!operand.parts.empty()) throw Fault("the interpreter does not know this form of result");
  if (operand.reg < 0) return;
  Register& target = warp.registers[operand.reg];
  if (target.wgmma_writers + target.wgmma_readers != 0)
    throw Fault("it writes a register of a wgmma in flight");
  target.written_after_fences = warp.wgmma_fences;
  if (active == ~Mask{0}) {
    target.lanes = values;
  } else {
    for_lanes(active, [&](int lane) { target.lanes[lane] = values[lane]; });
  }
}

Place Step::locate(Space space, const Operand& address, int lane, std::size_t alignment) {
  const Word value = read(address)[lane] + address.offset;
  const bool is_global =
      space == Space::generic ? (value ^ kSharedWindow) >> 32 != 0 : space == Space::global;
  check_alignment(is_global ? value : static_cast<std::uint32_t>(value), alignment);
  if (is_global) return {nullptr, value};
  Block& block = warp.block.cluster.running_block(static_cast<std::uint32_t>(value) >> kRankShift);
  if (space == Space::shared && &block != &warp.block)
    throw Fault("a shared::cta address lies in the block of rank {}", block.rank);
  return {&block, value % (1 << kRankShift)};
}

const std::byte* Step::load(const Place& place, std::size_t bytes) {
  return place.block != nullptr ? place.block->shared.read(place.offset, bytes)
                                : warp.block.cluster.global.at(place.offset, bytes);
}

std::byte* Step::store(const Place& place, std::size_t bytes) {
  makes_progress = true;
  return place.block != nullptr ? place.block->shared.write(place.offset, bytes)
                                : warp.block.cluster.global.at(place.offset, bytes);
}

bool Step::converge(Mask members) {
  if ((active & ~members) != 0) throw Fault("lanes {:#x} are not in the member mask", active & ~members);
  if ((members & path & ~active) != 0)
    throw Fault("only lanes {:#x} of those that must execute it do", active);
  if ((members & warp.live & ~path) == 0) return true;
  outcome = Outcome::converges;
  return false;
}

void Step::jump(Mask lanes, std::size_t target) {
  warp.paths.push_back({target, lanes});
  path &= ~lanes;
}

Space take_space(Opcode& opcode) {
  const std::string_view name =
      opcode.take_any({"global", "param", "param::entry", "shared", "shared::cta", "shared::cluster"});
  if (name.empty()) return Space::generic;
  return name == "shared::cluster"    ? Space::cluster
         : name.starts_with("shared") ? Space::shared
                                      : Space::global;
}

}  // namespace heddle::stand_in::ptx
