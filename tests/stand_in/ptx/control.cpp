// Comparisons, branches, and the instructions that only affect speed.
#include <cmath>

#include "machine.h"
#include "opcode.h"

namespace heddle::stand_in::ptx {
namespace {

enum Relation : unsigned { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

// The relations for which a comparison holds.
unsigned take_comparison(Opcode& opcode) {
  static constexpr auto kComparisons = std::to_array<std::pair<std::string_view, unsigned>>({
      {"eq", kEqual},
      {"ne", kLess | kGreater},
      {"lt", kLess},
      {"lo", kLess},
      {"le", kLess | kEqual},
      {"ls", kLess | kEqual},
      {"gt", kGreater},
      {"hi", kGreater},
      {"ge", kGreater | kEqual},
      {"hs", kGreater | kEqual},
      {"num", kLess | kEqual | kGreater},
      {"nan", kUnordered},
  });
  for (const auto& [name, relations] : kComparisons) {
    if (opcode.take(name)) return relations;
    if (opcode.take(std::string(name) + "u")) return relations | kUnordered;
  }
  throw Fault("the comparison is missing");
}

template <typename T>
unsigned relation(T a, T b) {
  return a < b ? kLess : a > b ? kGreater : a == b ? kEqual : kUnordered;
}

Action set_predicate(Opcode& opcode) {
  const unsigned holds = take_comparison(opcode);
  const Type type = opcode.take_type();
  if (type.count != 1) return {};
  const std::string_view operation = opcode.take_any({"and", "or", "xor"});
  const Combine combine = operation.empty() ? Combine() : combination(operation, type_named("b32"));
  return [=](Step& step) {
    const Lanes& a = step.read(1);
    const Lanes& b = step.read(2);
    Mask result = 0;
    for_lanes(step.active, [&](int lane) {
      const unsigned found = type.is_float() ? relation(type.value(a[lane]), type.value(b[lane]))
                                             : relation(type.rank(a[lane]), type.rank(b[lane]));
      result |= static_cast<Mask>((found & holds) != 0) << lane;
    });
    const Mask other = combine ? step.truth(step.operand(3)) : 0;
    for (const Operand& target : step.vector(0, step.operand(0).parts.empty() ? 1 : 2)) {
      const Mask combined = combine ? combine(result, other) : result;
      step.set(target, [&](int lane) { return combined >> lane & 1; });
      result = ~result;
    }
  };
}

Action branch(bool is_uniform) {
  return [=](Step& step) {
    if (is_uniform && step.active != step.path)
      throw Fault("a uniform branch is taken only by lanes {:#x} of {:#x}", step.active, step.path);
    step.jump(step.active, step.operand(0).offset);
  };
}

Action indexed_branch(bool is_uniform) {
  return [=](Step& step) {
    if (is_uniform) step.uniform(0);
    const std::vector<Operand>& targets = step.operand(1).parts;
    for_lanes(step.active, [&](int lane) {
      const auto index = static_cast<std::uint32_t>(step.read(0)[lane]);
      if (index >= targets.size()) throw Fault("there is no target {} among {}", index, targets.size());
      step.jump(Mask{1} << lane, targets[index].offset);
    });
  };
}

void exit_lanes(Step& step) {
  step.warp.live &= ~step.active;
  step.path &= ~step.active;
  step.makes_progress = true;
}

void move_registers(Step& step) {
  const Word count = step.uniform(0);
  if (count < 24 || count > 256 || count % 8 != 0) throw Fault("a thread cannot have {} registers", count);
  step.converge();
}

}  // namespace

Action decode_control(Opcode& opcode) {
  const std::string_view name = opcode.name;
  if (name == "setp") return set_predicate(opcode);
  if (name == "bra") return branch(opcode.take("uni"));
  if (name == "brx" && opcode.take("idx")) return indexed_branch(opcode.take("uni"));
  if (name == "ret" || name == "exit") return exit_lanes;
  if (name == "trap") return [](Step&) { throw Fault("the kernel traps"); };
  if (name == "nanosleep" && opcode.take("u32"))
    return [](Step& step) { step.outcome = Step::Outcome::polls; };

  // Kernels run one after another, and there are no caches.
  const bool is_hint = name == "griddepcontrol" || name == "prefetch" || name == "prefetchu" ||
                       name == "createpolicy" || name == "applypriority";
  if (!is_hint && name != "setmaxnreg") return {};
  opcode.modifiers.clear();
  return is_hint ? Action([](Step&) {}) : move_registers;
}

}  // namespace heddle::stand_in::ptx
