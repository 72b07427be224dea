// Adds TensileLite's parameters to the table, with what the two AMD pipelines make of each. This folder needs
// no LLVM, and is part of every build.
#pragma once

#include <string>

#include "amd/parameters/solution.h"
#include "parameters/table.h"

namespace heddle::amd {

void add_parameters(ParameterTable& table);

// One for each file of rows.
void add_tile_parameters(ParameterTable& table);
void add_operand_parameters(ParameterTable& table);
void add_loop_parameters(ParameterTable& table);
void add_work_split_parameters(ParameterTable& table);
void add_store_parameters(ParameterTable& table);
void add_cache_hint_parameters(ParameterTable& table);
void add_launch_parameters(ParameterTable& table);

// Adds `name` as a spelling of the two rows that end in A and B.
void add_pair_spelling(ParameterTable& table, const std::string& name);
// Adds `name`, from -1 to `most`, as a spelling of the four rows that end in A, B, C and D.
void add_spelling_for_all(ParameterTable& table, const std::string& name, int most);

// For Parameter::field(): a field of one operand, of its block scales, or of a sparse operand's metadata.
template <typename T>
auto of_operand(Side side, T OperandTuning::* member) {
  return [side, member](Solution& solution) -> T& { return solution.operands[side].*member; };
}
template <typename T>
auto of_scales(Side side, T OperandTuning::* member) {
  return [side, member](Solution& solution) -> T& { return solution.scales[side].*member; };
}
template <typename T>
auto of_metadata(T OperandTuning::* member) {
  return [member](Solution& solution) -> T& { return solution.metadata.*member; };
}

}  // namespace heddle::amd
