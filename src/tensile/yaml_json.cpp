#include "tensile/yaml_json.h"

#include <yaml-cpp/emitter.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "support/text.h"

namespace heddle::tensile {
namespace {

bool is_word(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return is_ascii_alnum(c) || c == '_'; });
}

// Whether every YAML reader takes `text` for a string even without quotes.
bool is_bare_word(const std::string& text) {
  bool truth = false;
  return !text.empty() && (text.front() < '0' || text.front() > '9') && !Node{.scalar = text}.read(truth) &&
         !same_letters(text, "null") &&
         std::ranges::all_of(text, [](char c) { return is_ascii_alnum(c) || c == '_' || c == ' '; });
}

// Numbers are passed to the emitter as text, because it would format them in the host program's locale.
void emit(YAML::Emitter& out, const Json& json, YAML::EMITTER_MANIP style) {
  if (json.is_null()) {
    out << YAML::LowerNull << YAML::Null;
  } else if (json.is_string()) {
    const auto& text = json.get_ref<const std::string&>();
    out << (is_bare_word(text) ? YAML::Auto : YAML::DoubleQuoted) << text;
  } else if (json.is_primitive()) {
    out << json.dump();
  } else {
    const bool is_short =
        (json.is_array() || json.size() <= 2) &&
        std::all_of(json.begin(), json.end(), [](const Json& item) { return item.is_primitive(); });
    out << (is_short ? YAML::Flow : style) << (json.is_array() ? YAML::BeginSeq : YAML::BeginMap);
    for (const auto& item : json.items()) {
      if (json.is_object()) out << YAML::Key << item.key() << YAML::Value;
      emit(out, item.value(), style);
    }
    out << (json.is_array() ? YAML::EndSeq : YAML::EndMap);
  }
}

}  // namespace

Json json_of(const Node& node) {
  if (node.kind == Node::Kind::null) return nullptr;
  if (node.kind == Node::Kind::scalar) {
    if (node.quoted) return node.scalar;
    if (bool truth = false; node.read(truth)) return truth;
    double number = 0;
    if (!node.read(number)) return node.scalar;
    const bool is_whole = node.scalar.find_first_of(".eE") == std::string::npos && std::abs(number) < 0x1p53;
    return is_whole ? Json(static_cast<std::int64_t>(number)) : Json(number);
  }
  Json json = node.kind == Node::Kind::list ? Json::array() : Json::object();
  for (const Node* item : node.children) json.push_back(json_of(*item));
  for (const auto& [key, value] : node.pairs) json[key->scalar] = json_of(*value);
  return json;
}

std::string yaml_file(const Json& json, const std::string& comment) {
  YAML::Emitter out;
  if (!comment.empty()) out << YAML::Comment(comment);
  emit(out, json, YAML::Block);
  return std::string(out.c_str()) + "\n";
}

// The emitter takes microseconds to see that a word needs no quotes, and each kernel's file has such a line.
std::string yaml_line(const Json& json) {
  if (json.is_string()) {
    const auto& text = json.get_ref<const std::string&>();
    if (is_word(text) && is_bare_word(text)) return text;
    YAML::Emitter out;
    emit(out, json, YAML::Flow);
    return out.c_str();
  }
  if (json.is_primitive()) return json.dump();
  std::string line = json.is_array() ? "[" : "{";
  for (const auto& item : json.items()) {
    if (line.size() > 1) line += ", ";
    if (json.is_object()) line += (is_word(item.key()) ? item.key() : yaml_line(item.key())) + ": ";
    line += yaml_line(item.value());
  }
  return line + (json.is_array() ? ']' : '}');
}

}  // namespace heddle::tensile
