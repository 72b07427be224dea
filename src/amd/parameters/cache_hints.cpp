// The hints that gfx1250's memory instructions take beside their scope.
#include <functional>
#include <string>

#include "amd/parameters/rows.h"
#include "parameters/settings.h"

namespace heddle::amd {
namespace {

// `hints` returns a reference to a solution's CacheHints for the tensor.
template <typename Place>
void add_hints(ParameterTable& table, const std::string& tensor, Place hints) {
  table
      .add("TemporalHint" + tensor, Domain::range(0, 7),
           "Unless 0, the `th` field of the accesses to " + tensor + ", in place of NonTemporal's bit 2")
      .template field<Solution>([hints](Solution& solution) -> int& { return hints(solution).temporal; });
  table.add("NonVolatile" + tensor, Domain::range(0, 1), "Their `nv` bit")
      .template field<Solution>([hints](Solution& solution) -> int& { return hints(solution).non_volatile; });
}

}  // namespace

void add_spelling_for_all(ParameterTable& table, const std::string& name, int most) {
  table.add(name, Domain::range(-1, most), "Unless -1, overrides " + name + "A, B, C and D")
      .spelling(kAuto, [name](const ParameterValue& value, Settings& settings) {
        if (std::get<int>(value) == kAuto) return;
        for (const char* tensor : {"A", "B", "C", "D"}) settings.put(name + tensor, value);
      });
}

void add_cache_hint_parameters(ParameterTable& table) {
  table.subject("Cache hints");
  for (const Side side : kSides) {
    add_hints(table, letter(side), of_operand(side, &OperandTuning::hints));
    add_hints(table, "MXS" + letter(side), of_scales(side, &OperandTuning::hints));
  }
  add_hints(table, "Metadata", of_metadata(&OperandTuning::hints));
  table.row("TemporalHintMetadata").superseded_on(kSubtile);
  table.row("NonVolatileMetadata").superseded_on(kSubtile);
  add_hints(table, "C", std::mem_fn(&Solution::hints_c));
  add_hints(table, "D", std::mem_fn(&Solution::hints_d));
  add_hints(table, "E", std::mem_fn(&Solution::hints_e));
  add_hints(table, "Gate", std::mem_fn(&Solution::hints_gate));
  table
      .add("TemporalHintWS", Domain::range(0, 7),
           "The same for partial sums. Other workgroups must see those, so Heddle chooses")
      .superseded(0);
  table.add("NonVolatileWS", Domain::range(0, 1), "Likewise").superseded(0);
  add_spelling_for_all(table, "TemporalHint", 7);
  add_spelling_for_all(table, "NonVolatile", 1);
}

}  // namespace heddle::amd
