// heddle schedule: the subtile scheduler's state after a pass, or after each in turn.
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "schedule/read_input.h"
#include "schedule/view.h"
#include "support/error.h"
#include "support/text.h"

namespace heddle::cli {

namespace {

using schedule::Stage;

class Schedule : public Command {
 public:
  std::vector<Option> options() override {
    return {
        {"FILE", &file_, "The scheduler's input, as JSON", true},
        {"--after", &after_, "The last pass to run, in place of the file's"},
        {"--stages", &stages_, "Print the state after every pass up to that one"},
        {"--pause", &pause_, "Like --stages, waiting for Enter after each"},
        {"--dependency-order", &dependency_order_, "List a slot's operations in dependency order"},
    };
  }

  Status run(Json& json, std::string& text) override {
    schedule::Request request = schedule::read_request(JsonField::read(file_));
    if (!after_.empty()) {
      request.after = static_cast<Stage>(
          JsonField::parse(Json(excerpt(after_)).dump(), "--after").choice(schedule::kStageNames));
    }
    try {
      show(request, json, text);
    } catch (const Rejection& rejection) {
      throw InputError("{}: {}", file_, rejection.what());
    }
    return Status::done;
  }

 private:
  void show(const schedule::Request& request, Json& json, std::string& text) const {
    const auto listing =
        dependency_order_ ? schedule::Listing::dependency_order : schedule::Listing::as_placed;
    const schedule::State last = schedule::run_passes(request.input, request.after);
    schedule::write_json(last, json);
    for (int index = 0; (stages_ || pause_) && index < static_cast<int>(request.after); ++index) {
      const schedule::State state = schedule::run_passes(request.input, static_cast<Stage>(index));
      schedule::write_json(state, json["earlier_stages"][name(state.stage)]);
      text += to_text(state, listing) + '\n';
      if (pause_) wait_for_enter(std::exchange(text, ""));
    }
    text += to_text(last, listing);
  }

  // Standard output is kept for the report, which may be JSON.
  static void wait_for_enter(const std::string& text) {
    std::cerr << text << "Press Enter for the next pass. " << std::flush;
    std::string line;
    std::getline(std::cin, line);
    std::cerr << '\n';
  }

  std::string file_;
  std::string after_;
  bool stages_ = false;
  bool pause_ = false;
  bool dependency_order_ = false;
};

const Registered<Schedule> schedule_command("schedule",
                                            "Show how the subtile scheduler pipelines a wave's tiles");

}  // namespace
}  // namespace heddle::cli
