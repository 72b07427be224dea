#include "emulator/debug/debugger.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "emulator/debug/views.h"
#include "emulator/isa/opcodes.h"
#include "emulator/machine/workgroup.h"
#include "emulator/report.h"
#include "support/spelling.h"
#include "support/text.h"

namespace heddle::emulator {
namespace debug {
namespace {

class Debugger final : public Observer {
 public:
  Debugger(const Program& program, const Kernel& kernel, Console& console)
      : kernel_(kernel), labels_(program.labels(kernel)), console_(console) {}

  void before(Wave& wave, const Instruction& instruction) override {
    if (!workgroup_) workgroup_ = wave.workgroup.id;
    if (motion_ == Motion::detached || wave.workgroup.id != *workgroup_ || wave.index != wave_) return;
    const bool counts = motion_ == Motion::stepping || breakpoints_.contains(instruction.index);
    const bool has_arrived = counts && --stops_left_ == 0;
    if (!has_arrived && instruction.unit != Unit::end) return;
    stopped_ = &wave;
    if (!command_.empty()) {
      if (!has_arrived) text_ += "the wave ends without stopping there\n";
      where({});
      answer();
    }
    take_commands();
    stopped_ = nullptr;
  }

  // Answers what is left, when the launch has ended.
  void finish() {
    if (motion_ == Motion::detached) return;
    if (!command_.empty()) {
      text_ += "the launch has ended\n";
      answer();
    }
    take_commands();
  }

 private:
  enum class Motion : u8 { stopped, stepping, continuing, detached };

  struct Verb {
    std::string_view name;
    std::string_view usage;
    std::size_t least, most;  // words after the name
    void (Debugger::*act)(Words);
  };

  // Of verbs with one initial, that letter stands for the first.
  static const auto& verbs() {
    static constexpr std::array<Verb, 11> kVerbs = {{
        {"break", "LINE|LABEL", 1, 1, &Debugger::set_breakpoint},
        {"delete", "[LINE|LABEL]", 0, 1, &Debugger::delete_breakpoints},
        {"continue", "[TIMES]", 0, 1, &Debugger::move<Motion::continuing>},
        {"step", "[INSTRUCTIONS]", 0, 1, &Debugger::move<Motion::stepping>},
        {"wave", "NUMBER [X [Y [Z]]]", 1, 4, &Debugger::choose_wave},
        {"where", "", 0, 0, &Debugger::where},
        {"print", "REGISTERS [TYPE] [LANE[-LANE]]", 1, 3, &Debugger::show<show_registers>},
        {"lds", "ADDRESS COUNT [TYPE]", 2, 3, &Debugger::show<show_lds>},
        {"memory", "BUFFER OFFSET COUNT [TYPE]", 3, 4, &Debugger::show<show_buffer>},
        {"help", "", 0, 0, &Debugger::help},
        {"quit", "", 0, 0, &Debugger::quit},
    }};
    return kVerbs;
  }

  // Returns when one of them sets the launch going.
  void take_commands() {
    for (motion_ = Motion::stopped; motion_ == Motion::stopped;) {
      if (rest_of_line_.empty()) {
        const std::optional<std::string> line = console_.read();
        if (!line) return quit({});
        rest_of_line_ = line->substr(0, line->find_first_of("#\r"));
      }
      command_ = rest_of_line_.substr(0, rest_of_line_.find(';'));
      rest_of_line_.erase(0, command_.size() + 1);
      std::ranges::replace_if(command_, [](char c) { return c == '\t' || c == ','; }, ' ');
      command_ = std::string(trimmed(command_));
      if (command_.empty()) continue;
      json_ = {{"command", command_}};
      text_.clear();
      try {
        carry_out();
      } catch (const InputError& error) {
        rest_of_line_.clear();
        console_.refuse(error);
        continue;
      }
      if (motion_ == Motion::stopped) answer();
    }
  }

  void carry_out() {
    std::vector<std::string_view> words = split(command_);
    std::erase(words, "");
    std::vector<std::string_view> names;
    for (const Verb& verb : verbs()) {
      names.push_back(verb.name);
      if (!same_letters(words[0], verb.name) && !same_letters(words[0], verb.name.substr(0, 1))) continue;
      if (words.size() - 1 < verb.least || words.size() - 1 > verb.most)
        throw InputError("expected {}", trimmed(fmt::format("{} {}", verb.name, verb.usage)));
      return (this->*verb.act)(Words(words).subspan(1));
    }
    const std::string hint = did_you_mean(words[0], names);
    throw InputError("unknown command '{}'{}", excerpt(words[0]),
                     hint.empty() ? fmt::format("; the commands are {}", fmt::join(names, ", ")) : hint);
  }

  void answer() {
    console_.answer(text_, std::move(json_));
    command_.clear();
  }

  // The chosen wave.
  Wave& wave() const {
    if (stopped_ == nullptr) throw InputError("the launch has ended");
    return *stopped_->workgroup.waves[wave_];
  }

  // A line that holds no instruction stands for the next that does.
  u32 instruction_at(std::string_view place) const {
    strip(place, "", ":");
    if (const auto label = labels_.find(place); label != labels_.end()) return label->second;
    const std::optional<int> line = number_in<int>(place);
    if (!line) {
      std::vector<std::string_view> names;
      for (const auto& [name, index] : labels_) names.push_back(name);
      throw InputError("the kernel has no label '{}'{}", excerpt(place), did_you_mean(place, names));
    }
    const auto found = std::ranges::find_if(kernel_.instructions, [&](const Instruction& instruction) {
      return kernel_.line_at(instruction.offset) >= std::max(*line, 1);
    });
    if (found != kernel_.instructions.end()) return found->index;
    if (kernel_.line_at(kernel_.instructions[kernel_.entry].offset) == 0)
      throw InputError(R"(a code object has no lines; give the launch its "assembly")");
    throw InputError("the kernel has no instruction at line {} or after it", *line);
  }

  void set_breakpoint(Words words) {
    const u32 index = instruction_at(words[0]);
    breakpoints_.insert(index);
    const Site site = site_in(kernel_, index, {}, 0);
    json_["line"] = site.line;
    text_ = fmt::format("breakpoint at {}: {}\n", place_of(site), site.text);
  }

  void delete_breakpoints(Words words) {
    if (words.empty()) return breakpoints_.clear();
    if (breakpoints_.erase(instruction_at(words[0])) == 0)
      throw InputError("there is no breakpoint at {}", excerpt(words[0]));
  }

  template <Motion kMotion>
  void move(Words words) {
    wave();
    stops_left_ = words.empty() ? 1 : number_up_to(UINT32_MAX, words[0], "the count");
    if (stops_left_ == 0) throw InputError("the count must be at least 1");
    motion_ = kMotion;
    // A wave that was chosen while another ran is shown at an instruction that it has yet to come to.
    if (&wave() != stopped_ && (kMotion == Motion::stepping || breakpoints_.contains(wave().next)))
      ++stops_left_;
  }

  // A wave of another workgroup does not exist yet, so the launch runs until it does.
  void choose_wave(Words words) {
    const LaunchState& launch = wave().launch;
    const auto number = static_cast<int>(number_up_to(launch.waves_per_workgroup - 1, words[0], "the wave"));
    Dim3 id = words.size() == 1 ? *workgroup_ : Dim3{};
    for (std::size_t axis = 0; axis + 1 < words.size(); ++axis)
      id[axis] = number_up_to(launch.request.grid[axis] - 1, words[axis + 1],
                              fmt::format("the workgroup's {}", "xyz"[axis]));
    wave_ = number;
    if (std::exchange(workgroup_, id) == id) return where({});
    motion_ = Motion::stepping;
    stops_left_ = 1;
  }

  void where(Words /*words*/) {
    const Wave& chosen = wave();
    const bool has_ended = chosen.state == Wave::State::ended;
    const u32 index = &chosen == stopped_ || has_ended
                          ? chosen.next - 1
                          : std::min<u32>(chosen.next, kernel_.instructions.size() - 1);
    const Site site = chosen.launch.site_of(chosen.actor(index));
    json_["at"] = to_json(site);
    text_ += fmt::format("{} {}\n", has_ended ? "ended at" : "before", to_text(site));
  }

  template <auto kShow>
  void show(Words words) {
    json_["values"] = kShow(wave(), words, text_);
  }

  void help(Words /*words*/) {
    for (const Verb& verb : verbs()) text_ += fmt::format("  {:8} {}\n", verb.name, verb.usage);
  }

  void quit(Words /*words*/) { motion_ = Motion::detached; }

  const Kernel& kernel_;
  const std::map<std::string, u32, std::less<>> labels_;
  Console& console_;

  std::optional<Dim3> workgroup_;  // of the chosen wave; at first, whichever starts first
  int wave_ = 0;
  std::set<u32> breakpoints_;
  Motion motion_ = Motion::stepping;
  u64 stops_left_ = 1;
  Wave* stopped_ = nullptr;  // the wave that was running, while commands are taken

  std::string rest_of_line_;  // the commands behind a semicolon
  std::string command_;       // that has no answer yet
  std::string text_;
  Json json_;
};

}  // namespace
}  // namespace debug

Run emulate_in_debugger(const Program& program, Launch launch, Memory& memory, Console& console) {
  debug::Debugger debugger(program, program.kernel(launch.kernel), console);
  launch.observer = &debugger;
  Run run = emulate(program, launch, memory);
  debugger.finish();
  return run;
}

}  // namespace heddle::emulator
