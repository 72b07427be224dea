// The state of a running grid, and Step, which is what an instruction sees of it.
#pragma once

#include <bit>
#include <cstddef>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "async.h"
#include "memory.h"
#include "program.h"

namespace heddle::stand_in::ptx {

inline constexpr Word kPoison = 0x7FFF7FFF7FFF7FFF;  // NaN in every float type, and a wild integer

inline bool has_lane(Mask mask, int lane) { return (mask >> lane & 1) != 0; }

template <typename Body>
void for_lanes(Mask mask, const Body& body) {
  for (; mask != 0; mask &= mask - 1) body(std::countr_zero(mask));
}

struct Register {
  Lanes lanes;
  int wgmma_writers = 0;  // in flight
  int wgmma_readers = 0;
  int written_after_fences = -1;  // the warp's count of wgmma.fence when an ordinary instruction wrote it
};

// Generated PTX names thousands of registers that a warp never reaches, so each is made on first use.
class RegisterFile {
 public:
  explicit RegisterFile(int count) : registers_(count) {}
  ~RegisterFile();
  RegisterFile(const RegisterFile&) = delete;
  RegisterFile& operator=(const RegisterFile&) = delete;

  Register& operator[](int index) { return registers_[index] != nullptr ? *registers_[index] : make(index); }

 private:
  Register& make(int index);

  std::vector<Register*> registers_;
};

// Lanes of a warp that are at the same instruction.
struct Path {
  std::size_t next;
  Mask lanes;
};

struct Block;
struct Cluster;

struct Warp {
  struct Thread {
    AsyncQueue copies;       // cp.async
    AsyncQueue bulk_reads;   // a bulk store reads shared memory, and only later
    AsyncQueue bulk_writes;  // writes global memory
    int cluster_arrivals = 0;
  };

  Block& block;
  int index;
  RegisterFile registers;
  Mask live = 0;
  std::vector<Path> paths;  // in the order of their instructions
  std::array<Thread, kLanes> threads;
  AsyncQueue wgmmas;
  int wgmma_fences = 0;
  std::optional<int> barrier_round;  // of the named barrier at which it has arrived and waits

  Warp(Block& block, int index, int registers) : block(block), index(index), registers(registers) {}
};

struct NamedBarrier {
  int round = 0;
  int arrived = 0;
  int votes = 0;  // bar.red's true predicates
  int last_arrived = 0;
  int last_votes = 0;
};

struct Block {
  Cluster& cluster;
  int rank;
  std::array<unsigned, 3> index;
  SharedMemory shared;
  std::deque<Warp> warps;
  int live_warps = 0;
  std::array<NamedBarrier, 16> named_barriers;
  std::map<Word, Mbarrier> mbarriers;  // by offset

  Mbarrier& mbarrier(Word offset);
};

struct Cluster {
  GlobalMemory& global;
  std::deque<Block> blocks;

  Block& running_block(Word rank);
};

enum class Space { generic, global, shared, cluster };

// As on the GPU, a shared address has its block's rank in the top byte.
inline constexpr int kRankShift = 24;
inline constexpr Word kSharedWindow = Word{0x5A} << 56;  // where generic addresses are shared ones

// A place in some block's shared memory, or in global memory if there is no block.
struct Place {
  Block* block;
  Word offset;
};

// One instruction, for the lanes of one path.
class Step {
 public:
  enum class Outcome {
    proceeds,
    signals,    // has done something that another warp may wait for, and gives way
    polls,      // has looked for something that another warp does, and gives way
    waits,      // for other warps: the instruction is tried again
    converges,  // likewise, for other lanes
  };

  Step(Warp& warp, const Instruction& instruction, Mask path);

  [[nodiscard]] std::size_t count() const { return instruction.operands.size(); }
  [[nodiscard]] const Operand& operand(std::size_t index) const {
    if (index >= count()) throw Fault("an operand is missing");
    return instruction.operands[index];
  }
  // The registers in an operand's braces, or else the operand itself. There must be `size` of them.
  [[nodiscard]] std::span<const Operand> vector(std::size_t index, std::size_t size) const;

  const Lanes& read(const Operand& operand);
  const Lanes& read(std::size_t index) { return read(operand(index)); }
  Word uniform(std::size_t index);     // which all active lanes must agree on
  Mask truth(const Operand& operand);  // of a predicate
  void write(const Operand& operand, const Lanes& values);

  // Sets the first operand to a function of the next `Sources`, lane by lane.
  template <std::size_t Sources, typename Function>
  void compute(const Function& function) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      const std::array<const Lanes*, Sources> sources = {&read(I + 1)...};
      set(operand(0), [&](int lane) { return function((*sources[I])[lane]...); });
    }(std::make_index_sequence<Sources>());
  }
  template <typename Function>
  void set(const Operand& operand, const Function& of_lane) {
    Lanes values;
    for (int lane = 0; lane < kLanes; ++lane) values[lane] = of_lane(lane);
    write(operand, values);
  }

  Place locate(Space space, const Operand& address, int lane, std::size_t alignment);
  const std::byte* load(const Place& place, std::size_t bytes);
  std::byte* store(const Place& place, std::size_t bytes);

  // Whether all of these lanes that have not exited are here. If not, the instruction is tried again.
  bool converge(Mask members = ~Mask{0});
  void jump(Mask lanes, std::size_t target);

  Warp& warp;
  const Instruction& instruction;
  Mask path;  // lanes that jump or exit leave it
  Mask active;
  Outcome outcome = Outcome::proceeds;
  bool makes_progress = false;  // changes something that another warp can see
};

class Opcode;
Space take_space(Opcode& opcode);

}  // namespace heddle::stand_in::ptx
