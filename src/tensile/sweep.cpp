#include "tensile/sweep.h"

#include <algorithm>
#include <filesystem>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "parameters/table.h"
#include "support/spelling.h"
#include "support/text.h"
#include "tensile/keys.h"
#include "tensile/yaml.h"
#include "tensile/yaml_json.h"

namespace heddle::tensile {
namespace {

void append_integers(const Node& node, const std::string& name, std::vector<int>& integers) {
  using Limits = std::numeric_limits<int>;
  for (const Node* item : node.children) {
    if (item->kind == Node::Kind::list && name == "SFCWGM") {  // the one parameter that nests
      append_integers(*item, name, integers);
    } else {
      integers.push_back(
          static_cast<int>(item->integer("an entry of " + name, Limits::min(), Limits::max())));
    }
  }
}

// A map, which no honoured parameter takes, is kept as its text.
ParameterValue read_value(const Node& node, const Parameter& parameter) {
  if (node.kind == Node::Kind::map && parameter.domain.kind == Domain::Kind::text)
    return node.pairs.empty() ? "" : yaml_line(json_of(node));
  if (node.kind == Node::Kind::list) {
    std::vector<int> integers;
    append_integers(node, parameter.name, integers);
    return integers;
  }
  const std::string& text = node.text("a value of " + parameter.name);
  if (parameter.name == "MainLoopScheduleFile" && !text.empty()) {
    return (std::filesystem::path(*node.file).parent_path() / text).lexically_normal().string();
  }
  if (parameter.domain.kind == Domain::Kind::text) return text;
  if (bool truth = false; node.read(truth)) return truth;
  if (double number = 0; node.read(number)) return number;
  return text;
}

// An unknown parameter may come from a newer TensileLite. If it is switched off, it asks for nothing.
bool is_unknown_and_off(const Node& key, const Node& value) {
  const ParameterTable& table = parameter_table();
  return value.kind != Node::Kind::null && is_switched_off(value) && key.scalar != "Groups" &&
         !table.position_of(key.scalar) && misspelt_name(key.scalar, table.names()).empty();
}

// Whether the list holds numbers where it should hold lists, as in `WorkGroup: [16, 16, 1]`.
bool lacks_outer_brackets(const Parameter& parameter, const Node& values) {
  return parameter.domain.kind == Domain::Kind::list && !parameter.domain.listed.empty() &&
         values.children.front()->kind == Node::Kind::scalar;
}

std::vector<std::vector<Setting>> read_axis(const Node& key, const Node& values) {
  const Parameter& parameter = read_parameter_name(key);
  if (values.kind != Node::Kind::list || values.children.empty()) {
    key.fail("{0} needs a list of one value or more, as in `{0}: [{1}]`", parameter.name,
             values.kind == Node::Kind::scalar ? excerpt(values.scalar) : to_string(parameter.fallback));
  }
  if (lacks_outer_brackets(parameter, values)) {
    key.fail("each value of {0} is itself a list, so it needs two pairs of brackets: `{0}: [[...]]`",
             parameter.name);
  }
  std::vector<std::vector<Setting>> axis;
  axis.reserve(values.children.size());
  for (const Node* value : values.children) axis.push_back({read_setting(parameter, *value)});
  return axis;
}

// Without `unused`, every unknown name is an error.
std::vector<Setting> read_pairs(const Node& map, std::string_view what, std::vector<std::string>* unused) {
  std::vector<Setting> settings;
  for (const auto& [key, value] : map.map(what)) {
    if (unused != nullptr && is_unknown_and_off(*key, *value)) {
      unused->push_back(key->scalar);
    } else {
      settings.push_back(read_setting(read_parameter_name(*key), *value));
    }
  }
  return settings;
}

}  // namespace

const Parameter& read_parameter_name(const Node& key) {
  if (same_letters(key.scalar, "Groups") || same_letters(key.scalar, "Group")) {
    key.fail("unknown parameter {}; did you mean Groups?", key.scalar);
  }
  return *key.blame([&] { return &parameter_table().named(key.scalar); });
}

Setting read_setting(const Parameter& parameter, const Node& node) {
  const ParameterValue value = read_value(node, parameter);
  return node.blame([&] { return make_setting(parameter.name, value); });
}

void SolutionSpace::put_axis(Axis axis) {
  const auto parameter_of = [](const Axis& some) { return some.front().front().parameter; };
  const auto earlier = std::ranges::find(axes_, parameter_of(axis), parameter_of);
  (earlier == axes_.end() ? axes_.emplace_back() : *earlier) = std::move(axis);
}

void SolutionSpace::read_parameters(const Node& list, std::string_view what,
                                    std::vector<std::string>& unused) {
  std::map<std::string_view, const Node*> keys;
  // The dashes may be left out, which makes the list one map.
  for (const Node* item : list.list_or_one(Node::Kind::map, what)) {
    for (const auto& [key, values] : item->map(fmt::format("an entry of {}", what))) {
      if (const Node* earlier = std::exchange(keys[key->scalar], key))
        unused.push_back(replaced_key(*earlier, *key));
      if (is_unknown_and_off(*key, *values)) {
        unused.push_back(key->scalar);
        continue;
      }
      if (key->scalar != "Groups") {
        put_axis(read_axis(*key, *values));
        continue;
      }
      groups_.clear();
      for (const Node* group : values->list("Groups")) {
        Axis& axis = groups_.emplace_back();
        for (const Node* choice : group->list("a group"))
          axis.push_back(read_pairs(*choice, "an entry of a group", &unused));
        if (axis.empty()) group->fail("this group is empty");
      }
    }
  }
}

void SolutionSpace::read_constants(const Node& map, std::string_view what) {
  for (const Setting& setting : read_pairs(map, what, nullptr)) add_constant(setting);
}

void SolutionSpace::read_custom_kernels(const Node& list) {
  for (const Node* name : list.list("CustomKernels")) {
    custom_kernels_.push_back(make_setting("CustomKernelName", name->text("a name in CustomKernels")));
  }
}

void SolutionSpace::finish(const Node& sweep) {
  const bool only_custom = !custom_kernels_.empty() && sweep.find("ForkParameters") == nullptr;
  product_ = only_custom ? 0 : 1;
  std::ranges::move(groups_, std::back_inserter(axes_));
  groups_.clear();
  for (const Axis& axis : axes_) {
    product_ *= axis.size();
    if (product_ > kMaxSolutions)
      sweep.fail("the sweep has more solutions than the limit of {}", kMaxSolutions);
  }
}

std::vector<Setting> SolutionSpace::all_settings() const {
  std::vector<Setting> all;
  for (const Axis& axis : axes_) {
    for (const Choice& choice : axis) all.insert(all.end(), choice.begin(), choice.end());
  }
  all.insert(all.end(), custom_kernels_.begin(), custom_kernels_.end());
  return all;
}

Settings SolutionSpace::at(std::uint64_t index) const {
  Settings settings;
  if (index >= product_) {
    settings.put(custom_kernels_.at(index - product_));
    return settings;
  }
  for (const Axis& axis : axes_) {
    for (const Setting& setting : axis[index % axis.size()]) settings.put(setting);
    index /= axis.size();
  }
  return settings;
}

}  // namespace heddle::tensile
