// The rules that look at the table as written: `shape` and `order`.
#include <algorithm>
#include <numeric>
#include <utility>

#include "schedule/custom/rules.h"
#include "support/spelling.h"
#include "support/text.h"

namespace heddle::schedule::custom {

namespace {

// What the stream's length should be, if it is wrong.
std::optional<std::string> wanted_length(const Table& table, const Stream& stream, int length) {
  const auto exactly = [&](std::size_t wanted, std::string_view why) {
    return std::cmp_equal(length, wanted) ? std::nullopt : std::optional(fmt::format("{}, {}", wanted, why));
  };
  const std::vector<int> spans = advance_spans(table.kernel);
  const int group = pack_group_size(table.kernel.packing);
  switch (stream.kind) {
    case StreamKind::sync: return exactly(table.sync.size(), "as many as the sync list");
    case StreamKind::nop: return exactly(table.nop.size(), "as many as the nop list");
    case StreamKind::gr_inc:
      return exactly(std::reduce(spans.begin(), spans.end()), "the length of an advance");
    case StreamKind::gr:
      if (table.kernel.direct_to_lds && length % 2 == 1) return "an even number, an M0 update for each load";
      break;
    case StreamKind::pack:
      if (length % group != 0) return fmt::format("a multiple of {}", group);
      break;
    default: break;
  }
  return exactly(stream.at.front().size(), "as many as on code path 0");
}

void check_streams(const Table& table, Errors& errors) {
  std::set<std::string_view> seen;
  for (const Stream& stream : table.streams) {
    const std::string name = excerpt(stream.name);
    if (stream.kind == StreamKind::unknown) {
      errors.add({}, fmt::format("there is no stream \"{}\"{}", name, did_you_mean(name, stream_names())));
    }
    if (!seen.insert(stream.name).second) errors.add({}, fmt::format("{} is declared twice", name));
    if (stream.at.size() != 1 && std::ssize(stream.at) != table.code_paths) {
      errors.add({}, fmt::format("{} has {} index lists, but code_paths is {}", name, stream.at.size(),
                                 table.code_paths));
    }
    if (table.kernel.quarters && stream.kind == StreamKind::lr && stream.step == 1) {
      errors.add(
          {}, fmt::format("{} cannot be mixed with lr_a3 or lr_b3, or used in a tile run in quarters", name));
    }
  }
}

void check_counts(const Table& table, Errors& errors) {
  for (int place = 0; const Sync& sync : table.sync) {
    if (std::min({sync.lds.value_or(0), sync.loads.value_or(0), sync.stores.value_or(0)}) < 0) {
      errors.add({}, fmt::format("sync[{}] has a negative count; leave it out to wait for nothing", place));
    }
    ++place;
  }
  if (std::ranges::any_of(table.nop, [](int cycles) { return cycles < 0; }))
    errors.add({}, "nop has a negative count");
  if (table.ngll_shift < 0) errors.add({}, "ngll_shift is negative");
  if (table.nll_shift < 0) errors.add({}, "nll_shift is negative");
  if (!table.mfma_order.empty() && !table.has_valid_mfma_order()) {
    errors.add({}, fmt::format("mfma_order must hold each of 0 to {} once", table.kernel.mfma_count - 1));
  }
}

// A list that all code paths share is reported for the first only.
bool is_new_on_path(const Stream& stream, int path) { return path < std::ssize(stream.at); }

}  // namespace

void check_shape(const Timeline& timeline, Errors& errors) {
  const Table& table = timeline.table();
  if (timeline.path() == 0) {
    check_streams(table, errors);
    check_counts(table, errors);
  }
  for (int number = 0; number < std::ssize(table.streams); ++number) {
    const Stream& stream = table.streams[number];
    if (stream.kind == StreamKind::unknown || !is_new_on_path(stream, timeline.path())) continue;
    const std::vector<int>& indices = stream.on_path(timeline.path());
    if (const auto wanted = wanted_length(table, stream, std::ssize(indices))) {
      errors.add({}, fmt::format("{} has {} indices, but needs {}", stream.name, indices.size(), *wanted));
    }
    for (int place = 0; place < std::ssize(indices); ++place) {
      if (indices[place] >= -1 && indices[place] < table.kernel.mfma_count) continue;
      errors.add({{number, place}}, fmt::format("{}[{}] at {} lies outside -1 to {}", stream.name, place,
                                                indices[place], table.kernel.mfma_count - 1));
    }
  }
}

void check_order(const Timeline& timeline, Errors& errors) {
  const Table& table = timeline.table();
  for (int number = 0; number < std::ssize(table.streams); ++number) {
    const Stream& stream = table.streams[number];
    if (stream.kind == StreamKind::pack || !is_new_on_path(stream, timeline.path())) continue;
    const std::vector<int>& indices = stream.on_path(timeline.path());
    for (int place = 1; place < std::ssize(indices); ++place) {
      if (indices[place] >= indices[place - 1]) continue;
      errors.add({{number, place}, {number, place - 1}},
                 fmt::format("{0}[{1}] at {2} comes before {0}[{3}] at {4}", excerpt(stream.name), place,
                             indices[place], place - 1, indices[place - 1]));
    }
  }
}

}  // namespace heddle::schedule::custom
