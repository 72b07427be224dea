// The tree is built from yaml-cpp's events, because its own nodes have no merge keys and no limits.
#include "tensile/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <sstream>
#include <unordered_map>

#include "support/text.h"

namespace heddle::tensile {
namespace {

class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(const std::string& file, std::deque<Node>& nodes, const ItemTaker& take)
      : file_(file), nodes_(nodes), take_(take) {}

  void OnDocumentStart(const YAML::Mark&) override {}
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
      node.fail("more follows the end of the YAML document; check the indentation, or split the file");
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
    since_taken_ = 0;
    return true;
  }

  void count(const Node& at, std::size_t nodes) {
    total_ += nodes;
    if (total_ > kMaxYamlNodes)
      at.fail("with its aliases written out, the file is past the limit of {} values", kMaxYamlNodes);
  }

  // Turns a map's children, which alternate between key and value, into its pairs.
  static void pair_up(Node& map) {
    std::unordered_map<std::string_view, std::size_t> places;
    const auto put = [&](const Node::Entry& entry, bool replace) {
      const auto [place, is_new] = places.emplace(entry.first->text("a key"), map.pairs.size());
      if (is_new) map.pairs.push_back(entry);
      if (replace) map.pairs[place->second] = entry;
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
  std::vector<Open> open_;
  std::unordered_map<YAML::anchor_t, Anchored> anchors_;
  std::size_t total_ = 0;
  std::size_t since_taken_ = 0;
  bool finished_ = false;
};

// yaml-cpp's scanner takes in a whole bracketed value before it reports any of it.
void refuse_runaway_brackets(std::istream& text, const std::string& file) {
  constexpr int kRunaway = 10'000;  // far above kMaxYamlDepth, as brackets in quoted text count too
  constexpr int kMostBracketed = 1'000'000;
  int depth = 0;
  int values = 0;
  int line = 1;
  bool in_comment = false;
  char previous = '\n';
  std::array<char, 1 << 16> piece;
  while (text.read(piece.data(), piece.size()).gcount() > 0) {
    for (const char c : std::string_view(piece.data(), text.gcount())) {
      in_comment = c != '\n' && (in_comment || (c == '#' && (previous == ' ' || previous == '\n')));
      previous = c;
      if (c == '\n') ++line;
      if (in_comment) continue;
      if ((c == ']' || c == '}') && depth > 0 && --depth == 0) values = 0;
      if ((c == '[' || c == '{') && ++depth > kRunaway)
        throw InputError("{}:{}: the nesting is deeper than the limit of {}", file, line, kMaxYamlDepth);
      if (c == ',' && depth > 0 && ++values > kMostBracketed) {
        throw InputError("{}:{}: one pair of brackets holds more values than the limit of {}", file, line,
                         kMostBracketed);
      }
    }
  }
  text.clear();
}

// YAML lets a bare CR end a line, and yaml-cpp does not. Nothing, unless all lines end so.
std::optional<std::istringstream> with_line_feeds(std::istream& text) {
  const auto holds = [&](char end) {
    const bool found = !text.ignore(std::numeric_limits<std::streamsize>::max(), end).eof();
    text.seekg(0);
    return found;
  };
  if (holds('\n') || !holds('\r')) return std::nullopt;
  std::string all(std::istreambuf_iterator<char>(text), {});
  std::ranges::replace(all, '\r', '\n');
  return std::istringstream(std::move(all));
}

}  // namespace

Document::Document(const std::string& text, std::string file)
    : Document(std::istringstream(text), std::move(file), {}) {}

Document::Document(std::istream&& saved, std::string file, const ItemTaker& take) : file_(std::move(file)) {
  std::optional<std::istringstream> mended = with_line_feeds(saved);
  std::istream& text = mended ? *mended : saved;
  refuse_runaway_brackets(text, file_);
  text.seekg(0);
  TreeBuilder builder(file_, nodes_, take);
  try {
    YAML::Parser parser(text);
    if (parser.HandleNextDocument(builder)) parser.HandleNextDocument(builder);
  } catch (const YAML::Exception& error) {
    throw InputError("{}:{}: broken YAML: {} (check the brackets, and that the indentation is all spaces)",
                     file_, error.mark.line + 1, excerpt(error.msg));
  }
  if (nodes_.empty()) nodes_.push_back({.file = &file_});
}

std::string Node::place() const { return fmt::format("{}:{}", *file, line); }

std::string Node::description() const {
  switch (kind) {
    case Kind::null: return "nothing";
    case Kind::scalar:
      return fmt::format("'{}'{}", excerpt(scalar),
                         scalar.find("\u00a0") == std::string::npos ? "" : ", which has a no-break space");
    case Kind::list: return "a list";
    case Kind::map: break;
  }
  return "a map";
}

const std::vector<const Node*>& Node::list(std::string_view what) const {
  if (kind != Kind::list && kind != Kind::null) fail("{} must be a list, not {}", what, description());
  return children;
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
  if (value != std::floor(value) || value < static_cast<double>(least) || value > static_cast<double>(most)) {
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
  return error == std::errc{} && next == end && std::isfinite(value);
}

}  // namespace heddle::tensile
