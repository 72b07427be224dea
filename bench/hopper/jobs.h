// Problems and solutions as the words that sweep.cpp and fit.cpp exchange.
#pragma once

#include <cctype>
#include <sstream>
#include <string>

#include "nvidia/parameters/solution.h"
#include "parameters/fields.h"
#include "support/math.h"

namespace heddle::bench {

// "SIZE TYPE TRANSPOSE", such as "4096x16x4096 bf16 TN". The size is column-major. The type is bf16, fp8,
// int4, blocks (fp8 with block scales) or swiglu (bf16).
inline Problem parse_problem(const std::string& text) {
  Problem problem{.type = {.use_beta = false}};
  std::string size;
  std::string type;
  std::string transpose;
  std::istringstream(text) >> size >> type >> transpose;
  const DataType input = type == "fp8" || type == "blocks" ? DataType::e4m3 : DataType::bf16;
  problem.type.operands = {{{input, input, transpose.at(0) == 'T'}, {input, input, transpose.at(1) == 'N'}}};
  if (type == "int4") {
    OperandType& weight = problem.type.operands[kA];
    weight.packing = Packing::int4;
    weight.scale_block = 128;
    weight.scale_type = DataType::bf16;
  }
  if (type == "blocks") {
    for (OperandType& operand : problem.type.operands)
      operand.scale_block = 128, operand.scale_type = DataType::f32;
    problem.type.operands[kA].scale_rows = 128;
  }
  if (type == "swiglu") {
    Epilogue& epilogue = problem.type.epilogue;
    epilogue.convention = Convention::pytorch, epilogue.glu = Glu::plain,
    epilogue.activation = Activation::silu;
  }
  problem.shape = with_least_strides(problem.type, parse_size(size));
  if (type == "blocks")
    problem.shape.scales = {{{ceil_div(problem.shape.k, 128), 1}, {1, round_up(problem.shape.n, 4)}}};
  return problem;
}

// "Name=value ...", where a pair is written 128x256.
inline Settings parse_settings(const std::string& text) {
  Settings settings;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    const std::string name = word.substr(0, word.find('='));
    const std::string value = word.substr(name.size() + 1);
    if (std::isalpha(value.at(0)) != 0) {
      settings.put(name, value);
    } else if (const std::size_t cross = value.find('x'); cross != std::string::npos) {
      settings.put(name, std::vector{std::stoi(value), std::stoi(value.substr(cross + 1))});
    } else {
      settings.put(name, std::stoi(value));
    }
  }
  return settings;
}

inline nvidia::Solution parse_solution(const std::string& text) {
  return make_solution<nvidia::Solution>(parse_settings(text));
}

inline std::string solution_text(const Settings& solution) {
  std::ostringstream text;
  for (const auto& [parameter, value] : solution) {
    text << (text.tellp() > 0 ? " " : "") << parameter->name << "=";
    if (const auto* pair = std::get_if<std::vector<int>>(&value)) {
      text << pair->front() << "x" << pair->back();
    } else {
      text << (std::holds_alternative<bool>(value) ? std::to_string(int{std::get<bool>(value)})
                                                   : to_string(value));
    }
  }
  return text.str();
}

}  // namespace heddle::bench
