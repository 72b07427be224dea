#include "workflows/check/compare.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "problem/number.h"
#include "runtime/device_matrix.h"
#include "support/parallel.h"
#include "workflows/check/side_outputs.h"

namespace heddle {
namespace {

constexpr std::size_t kPatchesAtOnce = 64;
constexpr std::int64_t kPaddingChecked = 256;  // elements behind a column, on a device that logs no stores

// The wrong elements: how many, the first, and the box around them all.
class Mismatches {
 public:
  void add(std::int64_t batch, std::int64_t m, std::int64_t n, double expected, double actual) {
    if (count_++ == 0) {
      first_ = fmt::format("m {}, n {}, batch {} is {} and should be {}", m, n, batch, actual, expected);
      least_ = most_ = {m, n};
    }
    nans_ += std::isnan(actual) ? 1 : 0;
    least_ = {std::min(least_[kA], m), std::min(least_[kB], n)};
    most_ = {std::max(most_[kA], m), std::max(most_[kB], n)};
  }

  [[nodiscard]] std::optional<std::string> message(std::int64_t compared) const {
    if (count_ == 0) return std::nullopt;
    const std::string nans =
        nans_ == 0 ? "" : fmt::format(" ({} are NaN: never stored, or made from padding)", nans_);
    return fmt::format("{} of {} elements of D are wrong{}, within m {} to {} and n {} to {}; {}", count_,
                       compared, nans, least_[kA], most_[kA], least_[kB], most_[kB], first_);
  }

 private:
  std::int64_t count_ = 0;
  std::int64_t nans_ = 0;
  PerSide<std::int64_t> least_ = {};
  PerSide<std::int64_t> most_ = {};
  std::string first_;
};

std::optional<std::string> wrong_elements(const Device& device, const DeviceMatrix& d,
                                          const ErrorBound& bound, std::span<const Patch> patches,
                                          int threads) {
  Mismatches mismatches;
  std::int64_t compared = 0;
  std::vector<Expected> expected;
  for (; !patches.empty(); patches = patches.subspan(expected.size())) {
    expected.resize(std::min(kPatchesAtOnce, patches.size()));
    parallel_for(expected.size(), threads, [&](std::size_t i) { expected[i] = bound.expected(patches[i]); });
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const Patch& patch = patches[i];
      const PatchValues actual = d.read_patch(device, patch);
      for (std::int64_t j = 0; j < std::ssize(actual); ++j, ++compared) {
        if (is_within(d.type, expected[i].values[j], expected[i].errors[j], actual[j])) continue;
        const std::int64_t element = j / part_count(d.type);
        mismatches.add(patch.batch, patch.first[kA] + element % patch.size[kA],
                       patch.first[kB] + element / patch.size[kA], rounded(d.type, expected[i].values[j]),
                       actual[j]);
      }
    }
  }
  return mismatches.message(compared);
}

// The first element of the logged stores that lies in no patch.
std::optional<std::int64_t> logged_stray(const DeviceMatrix& d, std::span<const Patch> patches,
                                         std::span<const ByteRange> stores) {
  std::vector<std::pair<std::int64_t, std::int64_t>> columns;  // first element and end
  for (const Patch& patch : patches) {
    for (std::int64_t j = 0; j < patch.size[kB]; ++j) {
      const std::int64_t first = d.index(patch.batch, patch.first[kB] + j, patch.first[kA]);
      columns.emplace_back(first, first + patch.size[kA]);
    }
  }
  std::ranges::sort(columns);
  auto column = columns.begin();
  for (const auto& [offset, bytes] : stores) {
    const auto last = static_cast<std::int64_t>(((offset + bytes) * 8 - 1) / bits(d.type));
    for (auto element = static_cast<std::int64_t>(offset * 8 / bits(d.type)); element <= last;
         element = column->second) {
      while (column != columns.end() && column->second <= element) ++column;
      if (column == columns.end() || column->first > element) return element;
    }
  }
  return std::nullopt;
}

// The first element of the padding behind the patches' columns that no longer holds its fill.
std::optional<std::int64_t> overwritten_padding(const Device& device, const DeviceMatrix& d,
                                                const Shape& shape, std::span<const Patch> patches) {
  const std::int64_t bytes_each = bits(d.type) / 8;
  const std::int64_t padding = std::min(d.strides.leading - shape.m, kPaddingChecked);
  for (const Patch& patch : patches) {
    if (padding == 0 || patch.first[kA] + patch.size[kA] != shape.m) continue;
    for (std::int64_t n = patch.first[kB]; n < std::min(patch.first[kB] + patch.size[kB], shape.n - 1); ++n) {
      const std::int64_t first = d.index(patch.batch, n, shape.m);
      const std::string bytes = device.read(d.address + first * bytes_each, padding * bytes_each);
      const std::size_t changed = bytes.find_first_not_of(static_cast<char>(poison_byte(d.type)));
      if (changed != std::string::npos) return first + static_cast<std::int64_t>(changed) / bytes_each;
    }
  }
  return std::nullopt;
}

std::optional<std::string> stray_store(const Device& device, const DeviceMatrix& d, const Shape& shape,
                                       std::span<const Patch> patches) {
  if (patches.empty()) return std::nullopt;
  const auto stores = device.stored(d.address);
  const auto element =
      stores ? logged_stray(d, patches, *stores) : overwritten_padding(device, d, shape, patches);
  if (!element) return std::nullopt;
  const std::int64_t batch = shape.batch > 1 ? *element / d.strides.batch : 0;
  const std::int64_t rest = *element - batch * d.strides.batch;
  const std::int64_t m = rest % d.strides.leading;
  const std::int64_t n = rest / d.strides.leading;
  return fmt::format("a store went to m {}, n {}, batch {}, which is {}", m, n, batch,
                     m < shape.m && n < shape.n
                         ? "outside the tiles that the workgroup mapping gives these workgroups"
                         : "padding of D");
}

}  // namespace

std::vector<std::string> compare_with_reference(const Device& device, const Call& call, const TestData& data,
                                                const ErrorBound& bound, std::span<const Patch> patches,
                                                int threads) {
  const DeviceMatrix d{call.d, data.problem().type.output, call.shape.d};
  std::vector<std::string> faults = compare_side_outputs(device, call, data, bound, patches);
  if (auto fault = wrong_elements(device, d, bound, patches, threads)) faults.push_back(*fault);
  if (auto fault = stray_store(device, d, call.shape, patches)) faults.push_back(*fault);
  return faults;
}

}  // namespace heddle
