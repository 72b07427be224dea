// The tree is built from yaml-cpp's events, because its own nodes have no merge keys and no limits.
#include "tensile/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <sstream>
#include <unordered_map>
#include <unordered_set>

#include "support/line_ends.h"
#include "support/spelling.h"
#include "support/text.h"
#include "tensile/yaml_guard.h"

namespace heddle::tensile {
namespace {

bool are_equal(const Node& a, const Node& b) {
  const auto same_node = [](const Node* x, const Node* y) { return are_equal(*x, *y); };
  const auto same_entry = [&](const Node::Entry& x, const Node::Entry& y) {
    return same_node(x.first, y.first) && same_node(x.second, y.second);
  };
  return a.kind == b.kind && a.scalar == b.scalar && !a.lost_items && !b.lost_items &&
         std::ranges::equal(a.children, b.children, same_node) &&
         std::ranges::equal(a.pairs, b.pairs, same_entry);
}

class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(const std::string& file, std::deque<Node>& nodes, const ItemTaker& take,
              const RepeatRule& may_replace)
      : file_(file), nodes_(nodes), take_(take), may_replace_(may_replace) {}

  // yaml-cpp takes some stray marks for an endless run of empty documents.
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(document_start_, mark.pos) == mark.pos) throw YAML::Exception(mark, "a stray mark");
  }
  void OnDocumentEnd() override { finished_ = true; }
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (finished_) return;  // a closing "---"
    open(Node::Kind::null, mark, anchor);
    close();
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    Node& node = open(Node::Kind::scalar, mark, anchor);
    node.scalar = value;
    node.quoted = tag == "!";
    count(node, value.size() / 16);
    close();
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      throw InputError("{}:{}: an alias stands inside its own anchor", file_, mark.line + 1);
    count(*open_.back().node, found->second.size);
    open_.back().node->children.push_back(found->second.node);
    offer_last_item();
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(Node::Kind::list, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(Node::Kind::map, mark, anchor);
  }
  void OnMapEnd() override {
    pair_up(*open_.back().node);
    close();
  }

 private:
  struct Open {
    Node* node;
    YAML::anchor_t anchor;
    std::size_t nodes_before;
    std::size_t stored_before;
    std::size_t anchors_before;
  };
  struct Anchored {
    const Node* node;
    std::size_t size;
  };

  Node& open(Node::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    Node& node = nodes_.emplace_back(
        Node{.kind = kind, .anchored = anchor != YAML::NullAnchor, .line = mark.line + 1, .file = &file_});
    if (finished_)
      node.fail(
          "more follows the end of the YAML document; check the indentation, or give each document a file of "
          "its own");
    if (open_.size() >= kMaxYamlDepth) node.fail("the nesting is deeper than the limit of {}", kMaxYamlDepth);
    if (++since_taken_ > kMaxYamlNodesAtOnce)
      node.fail("more values follow each other than the limit of {}", kMaxYamlNodesAtOnce);
    if (!open_.empty()) open_.back().node->children.push_back(&node);
    open_.push_back({&node, anchor, total_, nodes_.size() - 1, anchors_.size()});
    count(node, 1);
    return node;
  }

  void close() {
    const Open last = open_.back();
    if (last.anchor != YAML::NullAnchor) anchors_[last.anchor] = {last.node, total_ - last.nodes_before};
    open_.pop_back();
    if (offer_last_item() && anchors_.size() == last.anchors_before) {
      total_ -= nodes_.size() - last.stored_before;
      nodes_.resize(last.stored_before);
    }
  }

  bool offer_last_item() {
    if (!take_ || open_.size() != 2 || open_[1].node->kind != Node::Kind::list) return false;
    const std::vector<const Node*>& top = open_[0].node->children;
    const bool has_key = open_[0].node->kind == Node::Kind::map && top.size() % 2 == 0;
    std::vector<const Node*>& items = open_[1].node->children;
    if (!take_(has_key ? top[top.size() - 2]->scalar : std::to_string(top.size() - 1), *items.back()))
      return false;
    items.pop_back();
    open_[1].node->lost_items = true;
    since_taken_ = 0;
    return true;
  }

  void count(const Node& at, std::size_t nodes) {
    total_ += nodes;
    if (total_ > kMaxYamlNodes)
      at.fail("with its aliases written out, the file is past the limit of {} values", kMaxYamlNodes);
  }

  // The nearest key above the map that is being closed.
  [[nodiscard]] std::string_view section() const {
    for (auto outer = open_.rbegin() + 1; outer != open_.rend(); ++outer) {
      const std::vector<const Node*>& items = outer->node->children;
      if (outer->node->kind == Node::Kind::map && items.size() % 2 == 0)
        return items[items.size() - 2]->scalar;
    }
    return "";
  }

  // Other YAML readers let the last value of a repeated key win, which could silently drop a size or a sweep.
  void allow_repeat(const Node::Entry& earlier, const Node::Entry& later) const {
    if (earlier.second->kind == Node::Kind::null || are_equal(*earlier.second, *later.second)) return;
    if (!may_replace_ || !may_replace_(section(), earlier, *later.first)) {
      later.first->fail(
          "{} is given on line {} too, with another value; is a dash missing, or were two files joined?",
          excerpt(later.first->scalar), earlier.first->line);
    }
  }

  // Turns a map's children, which alternate between key and value, into its pairs.
  void pair_up(Node& map) const {
    std::unordered_map<std::string_view, std::size_t> places;
    std::unordered_set<std::string_view> own_keys;  // as opposed to merged ones
    const auto put = [&](const Node::Entry& entry, bool is_own) {
      const auto [place, is_new] = places.emplace(entry.first->text("a key"), map.pairs.size());
      if (is_new) map.pairs.push_back(entry);
      if (!is_own) return;
      if (!own_keys.insert(entry.first->scalar).second) allow_repeat(map.pairs[place->second], entry);
      map.pairs[place->second] = entry;
    };
    for (std::size_t i = 0; i + 1 < map.children.size(); i += 2) {
      const Node* key = map.children[i];
      const Node* value = map.children[i + 1];
      if (key->scalar != "<<" || key->quoted) {
        put({key, value}, true);
        continue;
      }
      for (const Node* source : value->kind == Node::Kind::list ? value->children : std::vector{value}) {
        for (const Node::Entry& entry : source->map("what << merges")) put(entry, false);
      }
    }
    map.children = {};
  }

  const std::string& file_;
  std::deque<Node>& nodes_;
  const ItemTaker& take_;
  const RepeatRule& may_replace_;
  int document_start_ = -1;
  std::vector<Open> open_;
  std::unordered_map<YAML::anchor_t, Anchored> anchors_;
  std::size_t total_ = 0;
  std::size_t since_taken_ = 0;
  bool finished_ = false;
};

// YAML lets a bare CR end a line, but yaml-cpp does not. Other files are not converted, as they may be huge.
bool has_only_carriage_returns(std::istream& text) {
  const auto holds = [&](char end) {
    const bool found = !text.ignore(std::numeric_limits<std::streamsize>::max(), end).eof();
    text.seekg(0);
    return found;
  };
  return !holds('\n') && holds('\r');
}

// The "096" of [4,096] is such a number, and some YAML readers take it for octal.
bool has_leading_zero(std::string_view text) {
  return text.size() > 1 && text.starts_with('0') && number_in<std::uint64_t>(text);
}

std::string_view separator_hint(std::string_view text) {
  if (has_leading_zero(text)) return " (write numbers without leading zeros and thousands separators)";
  return may_group_thousands(text) ? " (is the point a thousands separator?)" : "";
}

}  // namespace

Document::Document(const std::string& text, std::string file, const RepeatRule& may_replace)
    : Document(std::istringstream(text), std::move(file), {}, may_replace) {}

Document::Document(std::istream&& saved, std::string file, const ItemTaker& take,
                   const RepeatRule& may_replace)
    : file_(std::move(file)) {
  std::optional<std::istringstream> mended;
  if (has_only_carriage_returns(saved))
    mended.emplace(with_line_feeds(std::string(std::istreambuf_iterator<char>(saved), {})));
  std::istream& text = mended ? *mended : saved;
  const int open_bracket_line = guard_yaml(text, file_);
  TreeBuilder builder(file_, nodes_, take, may_replace);
  try {
    YAML::Parser parser(text);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    if (open_bracket_line != 0 && open_bracket_line <= error.mark.line + 1) {
      throw InputError("{}:{}: broken YAML: a bracket opens on this line and is not closed", file_,
                       open_bracket_line);
    }
    throw InputError("{}:{}: broken YAML: {} (check the brackets, and that the indentation is all spaces)",
                     file_, error.mark.line + 1, excerpt(error.msg));
  }
  if (nodes_.empty()) nodes_.push_back({.file = &file_});
}

std::string replaced_key(const Node& earlier, const Node& later) {
  return fmt::format("{} at {} (replaced on line {})", excerpt(earlier.scalar), earlier.place(), later.line);
}

std::string Node::place() const { return fmt::format("{}:{}", *file, line); }

std::string Node::description() const {
  switch (kind) {
    case Kind::null: return "nothing";
    case Kind::scalar: return fmt::format("'{}'{}", excerpt(scalar), separator_hint(scalar));
    case Kind::list: return "a list";
    case Kind::map: break;
  }
  return "a map";
}

const std::vector<const Node*>& Node::list(std::string_view what) const {
  if (kind != Kind::list && kind != Kind::null) fail("{} must be a list, not {}", what, description());
  return children;
}

std::vector<const Node*> Node::list_or_one(Kind alone, std::string_view what) const {
  return kind == alone ? std::vector{this} : list(what);
}

const std::vector<Node::Entry>& Node::map(std::string_view what) const {
  if (kind != Kind::map && kind != Kind::null)
    fail("{} must be a map of `name: value`, not {}", what, description());
  return pairs;
}

const std::string& Node::text(std::string_view what) const {
  if (kind != Kind::scalar) fail("{} must be a single word or number, not {}", what, description());
  return scalar;
}

std::int64_t Node::integer(std::string_view what, std::int64_t least, std::int64_t most) const {
  double value = 0;
  if (bool truth = false; read(truth)) {
    value = truth ? 1 : 0;
  } else if (!read(value)) {
    value = NAN;
  }
  if (value != std::floor(value) || !separator_hint(scalar).empty() || value < static_cast<double>(least) ||
      value > static_cast<double>(most)) {
    fail("{} must be an integer from {} to {}, not {}", what, least, most, description());
  }
  return static_cast<std::int64_t>(value);
}

bool Node::flag(std::string_view what) const {
  if (bool truth = false; read(truth)) return truth;
  if (double number = 0; read(number) && (number == 0 || number == 1)) return number == 1;
  fail("{} must be True or False, not {}", what, description());
}

const Node* Node::find(std::string_view key) const {
  for (const auto& [name, value] : pairs) {
    if (name->scalar == key) return value->kind == Kind::null ? nullptr : value;
  }
  return nullptr;
}

bool Node::read(bool& value) const {
  const auto is = [&](std::string_view word) { return same_letters(scalar, word); };
  value = is("true") || is("yes") || is("on");
  return value || is("false") || is("no") || is("off");
}

bool Node::read(double& value) const {
  std::string digits = scalar.substr(scalar.starts_with('+') ? 1 : 0);
  std::erase(digits, '_');
  const bool hex = digits.starts_with("0x");
  const char* const end = digits.data() + digits.size();
  const auto [next, error] = std::from_chars(digits.data() + (hex ? 2 : 0), end, value,
                                             hex ? std::chars_format::hex : std::chars_format::general);
  return error == std::errc{} && next == end && std::isfinite(value) && !has_leading_zero(digits);
}

}  // namespace heddle::tensile
