// The search times orders without building them, so its result is then built, run and timed as any
// kernel is.
#include <fmt/format.h>

#include <functional>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <optional>

#include "amd/schedule/custom/check.h"
#include "amd/search/anneal.h"
#include "amd/search/custom_schedule.h"
#include "amd/search/model_run.h"
#include "runtime/kernel_cache.h"
#include "support/hash.h"

namespace heddle::amd {
namespace {

constexpr int kSearchVersion = 2;  // of the moves and the budget, in the cache's key

// Calls `make` once for each entry of the cache in this process, however many threads ask.
std::string cached_once(const std::filesystem::path& entry, const std::function<std::string()>& make) {
  struct Slot {
    std::mutex mutex;
    std::optional<std::string> text;
  };
  static std::mutex mutex;
  static std::map<std::filesystem::path, Slot> slots;
  Slot& slot = [&]() -> Slot& {
    const std::scoped_lock lock(mutex);
    return slots[entry];
  }();
  const std::scoped_lock lock(slot.mutex);
  if (!slot.text) slot.text = cached(entry, make);
  return *slot.text;
}

custom::Table search(const custom::Baseline& baseline, custom::LoopModel& model) {
  const custom::Loop& loop = baseline.loop;
  return table_of(loop, anneal(loop, baseline.order, model).value_or(std::vector(1, baseline.order)));
}

}  // namespace

custom::Table searched_table(const Kernel& kernel, const custom::Baseline& baseline) {
  const custom::Loop& loop = baseline.loop;
  const KernelCode code = code_of(baseline.kernel);
  const auto run = model_run(kernel, code);
  const int residents = model_residents(kernel, *run);
  custom::LoopModel model(loop, code, *run, residents);
  const std::string key = fmt::format("{} {}", kSearchVersion, model.identity(baseline.order));
  const std::filesystem::path entry = fmt::format("schedules/{:016x}", stable_hash(key));
  const std::string text = cached_once(entry, [&] { return write_table(search(baseline, model), nullptr); });
  custom::Table generated = table_of(loop, {baseline.order});
  if (text == write_table(generated, nullptr)) return generated;
  custom::Table table = custom::read_table(JsonField::parse(text, entry));
  if (!find_errors(table, &loop).empty()) {
    table = search(baseline, model);  // the build that cached the table had other rules
    if (const auto errors = find_errors(table, &loop); !errors.empty())
      throw InternalError("the search made an illegal schedule: {}", errors.front().message);
  }
  try {
    const KernelCode reordered = code_of(baseline.reordered(table));
    const auto rerun = model_run(kernel, reordered);
    const custom::CaseCycles cycles = loop_cycles(emulator::Program::from_code_object(reordered.code_object),
                                                  *rerun, model_residents(kernel, *rerun));
    return custom::is_gain(cycles, loop_cycles(model.program(), *run, residents)) ? table : generated;
  } catch (const Rejection&) {
    return generated;  // the table's temporary registers live longer, and no longer fit
  }
}

}  // namespace heddle::amd
