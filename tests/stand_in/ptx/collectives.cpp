// The instructions by which a warp's lanes exchange values.
#include <bit>

#include "machine.h"
#include "opcode.h"

namespace heddle::stand_in::ptx {
namespace {

// Runs `body` once the lanes of the member masks, which are the last operand, have come together. It gets a
// function from a lane to its fellow members.
template <typename Body>
Action collective(Body body) {
  return [body](Step& step) {
    const Lanes masks = step.read(step.count() - 1);
    Mask all = 0;
    for_lanes(step.active, [&](int lane) { all |= masks[lane]; });
    if (step.converge(all)) body(step, [&](int lane) -> Mask { return masks[lane] & step.active; });
  };
}

// A result of the form d or d|p.
void write_pair(Step& step, const Lanes& values, Mask truth) {
  const Operand& result = step.operand(0);
  step.write(result.parts.empty() ? result : result.parts[0], values);
  if (!result.parts.empty()) step.set(result.parts[1], [&](int lane) { return has_lane(truth, lane); });
}

Action shuffle(std::string_view mode) {
  return collective([mode](Step& step, const auto& members) {
    Lanes values;
    Mask in_range = 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      const int b = step.read(2)[lane] % kLanes;
      const int segment = (step.read(3)[lane] >> 8) % kLanes;
      const int limit = (lane & segment) | (step.read(3)[lane] % kLanes & ~segment);
      int source = (lane & segment) | (b & ~segment);
      if (mode != "idx") source = mode == "up" ? lane - b : mode == "down" ? lane + b : lane ^ b;
      const bool is_valid = mode == "up" ? source >= limit : source <= limit;
      if (!is_valid) source = lane;
      in_range |= static_cast<Mask>(is_valid) << lane;
      values[lane] = has_lane(members(lane), source) ? step.read(1)[source] : kPoison;
    }
    write_pair(step, values, in_range);
  });
}

Action vote(std::string_view mode) {
  return collective([mode](Step& step, const auto& members) {
    const Mask truth = step.truth(step.operand(1));
    step.set(step.operand(0), [&](int lane) -> Word {
      const Mask ballot = truth & members(lane);
      if (mode == "ballot") return ballot;
      return mode == "any" ? ballot != 0 : ballot == members(lane) || (mode == "uni" && ballot == 0);
    });
  });
}

Action match(bool needs_all, const Type& type) {
  return collective([=](Step& step, const auto& members) {
    const Lanes& values = step.read(1);
    Lanes same = {};
    Mask all_same = 0;
    for_lanes(step.active, [&](int lane) {
      for_lanes(members(lane), [&](int other) {
        if (type.rank(values[other]) == type.rank(values[lane])) same[lane] |= Word{1} << other;
      });
      all_same |= static_cast<Mask>(same[lane] == members(lane)) << lane;
      if (needs_all && !has_lane(all_same, lane)) same[lane] = 0;
    });
    write_pair(step, same, all_same);
  });
}

Action reduce(const Combine& combine) {
  return collective([combine](Step& step, const auto& members) {
    const Lanes& values = step.read(1);
    step.set(step.operand(0), [&](int lane) {
      Word total = values[lane];
      for_lanes(members(lane) & ~(Mask{1} << lane),
                [&](int other) { total = combine(total, values[other]); });
      return total;
    });
  });
}

void elect(Step& step) {
  Lanes leader;
  leader.fill(std::countr_zero(step.active));
  write_pair(step, leader, Mask{1} << leader[0]);
}

}  // namespace

Action decode_collective(Opcode& opcode) {
  const std::string_view name = opcode.name;
  if (name == "activemask" && opcode.take("b32"))
    return [](Step& step) { step.set(step.operand(0), [&](int) { return step.active; }); };
  if (!opcode.take("sync")) return {};
  if (name == "bar" && opcode.take("warp")) return collective([](Step&, const auto&) {});
  if (name == "elect") return collective([](Step& step, const auto&) { elect(step); });
  if (name != "shfl" && name != "vote" && name != "match" && name != "redux") return {};
  const Type type = opcode.take_type();
  if (name == "shfl") return shuffle(opcode.take_any({"idx", "up", "down", "bfly"}));
  if (name == "vote") return vote(opcode.take_any({"all", "any", "uni", "ballot"}));
  if (name == "match") return match(opcode.take_any({"all", "any"}) == "all", type);
  return reduce(combination(opcode.take_operation(), type));
}

}  // namespace heddle::stand_in::ptx
