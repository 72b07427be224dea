#include "tensile/logic_head.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <vector>

#include "support/line_ends.h"
#include "tensile/config.h"
#include "tensile/logic.h"
#include "tensile/yaml.h"

namespace heddle::tensile {
namespace {

constexpr std::size_t kLogicHeadBytes = 4096;

// Stops the parser at the target, by throwing a Stop.
class TargetFinder final : public YAML::EventHandler {
 public:
  struct Stop {
    std::optional<std::string> target;
  };

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override { advance(); }
  void OnAlias(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override { advance(); }
  void OnScalar(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                const std::string& value) override {
    if (is_at_target()) throw Stop{value};
    advance(value);
  }
  void OnSequenceStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                       YAML::EmitterStyle::value /*style*/) override {
    open(false);
  }
  void OnMapStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                  YAML::EmitterStyle::value /*style*/) override {
    open(true);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Level {
    bool is_map;
    int children = 0;  // a map's keys count too
    std::string last = {};

    [[nodiscard]] bool is_under(std::string_view key) const {
      return is_map && children % 2 == 1 && last == key;
    }
  };

  [[nodiscard]] bool is_at_target() const {
    if (levels_.empty()) return false;
    const Level& root = levels_.front();
    return (root.is_map ? root.is_under("ArchitectureName") : root.children == kTargetItem) &&
           (levels_.size() == 1 || (levels_.size() == 2 && levels_.back().is_under("Architecture")));
  }
  void open(bool is_map) {
    if (levels_.size() >= kMaxYamlDepth) throw Stop{};
    levels_.push_back({is_map});
  }
  void close() {
    levels_.pop_back();
    advance();
  }
  void advance(const std::string& scalar = {}) {
    if (levels_.empty()) return;
    ++levels_.back().children;
    levels_.back().last = scalar;
  }

  std::vector<Level> levels_;
};

// A pipe can be read only once, so it has no head.
std::string head_of(const std::filesystem::path& path, std::size_t bytes) {
  std::error_code not_regular;
  const std::uintmax_t size = file_size(path, not_regular);
  if (not_regular) return "";
  std::string head(std::min<std::uintmax_t>(bytes, size), '\0');
  head.resize(std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head)).gcount());
  return head;
}

}  // namespace

bool is_logic_file(const std::filesystem::path& path) {
  const std::string head = head_of(path, kMaxConfigBytes);
  return head.find("BenchmarkProblems") == std::string::npos &&
         (head.find("SolutionIndex") != std::string::npos || peek_logic_target(path));
}

std::optional<std::string> peek_logic_target(const std::filesystem::path& path) {
  const std::string head = with_line_feeds(head_of(path, kLogicHeadBytes));
  std::istringstream lines(head.substr(0, head.rfind('\n') + 1));
  try {
    TargetFinder finder;
    YAML::Parser(lines).HandleNextDocument(finder);
  } catch (const TargetFinder::Stop& stop) {
    return stop.target;
  } catch (const YAML::Exception&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace heddle::tensile
