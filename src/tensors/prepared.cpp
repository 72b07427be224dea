#include "tensors/prepared.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <type_traits>
#include <unordered_map>
#include <utility>

#include "backend/backend.h"
#include "runtime/modes.h"
#include "support/error.h"
#include "support/guest.h"
#include "support/math.h"
#include "tensors/compile_ahead.h"
#include "tensors/describe.h"
#include "tensors/job.h"

namespace heddle::tensors {
namespace {

static_assert(std::has_unique_object_representations_v<Form>, "a Form's bytes are its key");

class PreparedForms {
 public:
  static PreparedForms& get() {
    static PreparedForms instance;
    return instance;
  }

  std::shared_ptr<const Prepared> find(const Form& form) {
    const std::scoped_lock lock(mutex_);
    const auto found = forms_.find(form);
    return found != forms_.end() ? found->second : nullptr;
  }
  // Forgetting costs only the choice: the GPU keeps its kernels.
  void add(const Form& form, std::shared_ptr<const Prepared> prepared) {
    const std::scoped_lock lock(mutex_);
    if (forms_.size() >= kMostForms) forms_.clear();
    forms_.emplace(form, std::move(prepared));
  }

 private:
  static constexpr std::size_t kMostForms = 1 << 15;

  struct ByBytes {
    static std::string_view bytes(const Form& form) {
      return {reinterpret_cast<const char*>(&form), sizeof form};
    }
    std::size_t operator()(const Form& form) const { return std::hash<std::string_view>()(bytes(form)); }
    bool operator()(const Form& a, const Form& b) const { return bytes(a) == bytes(b); }
  };

  std::mutex mutex_;
  std::unordered_map<Form, std::shared_ptr<const Prepared>, ByBytes, ByBytes> forms_;
};

// The result lasts as long as the process, as a share does.
const GpuProperties* without_units(const GpuProperties* share, int reserved) {
  if (share == nullptr || reserved <= 0) return share;
  static std::mutex mutex;
  static std::map<std::pair<const GpuProperties*, int>, GpuProperties> smaller;
  const std::scoped_lock lock(mutex);
  const auto [place, is_new] = smaller.try_emplace({share, reserved}, *share);
  GpuProperties& rest = place->second;
  if (is_new) {
    rest.compute_units = std::max(share->compute_units - reserved, 1);
    for (int size = 1; size <= kMaxClusterBlocks; ++size)
      rest.resident_clusters.at(size) = std::min(rest.resident_clusters.at(size), rest.compute_units / size);
  }
  return &rest;
}

Prepared choose_and_load(const Form& form) {
  if (std::ranges::count(form.result_sizes(), 0) > 0) return {};
  Description description = describe(form);
  if (!description.to_copy.empty()) return {.to_copy = std::move(description.to_copy)};
  try {
    const Job job(form, std::move(description.product));
    compile_ahead(job);
    return {.gemm = job.load(), .transposed = description.transposed};
  } catch (const Rejection&) {
    if (form.caller == Caller::matmul || form.caller == Caller::layer) throw;
    return {};
  }
}

}  // namespace

void set_conditions(Form& form, void* stream, int reserved_units) {
  const GuestCall guest;
  form.share = without_units(form.backend->share_of(form.gpu(), stream), reserved_units);
  form.epoch = epoch();
  form.batch_invariant = batch_invariant_mode();
}

std::shared_ptr<const Prepared> find_prepared(const Form& form) {
  const GuestCall guest;
  return PreparedForms::get().find(form);
}

std::shared_ptr<const Prepared> prepare(const Form& form, Host& host) {
  std::shared_ptr<const Prepared> prepared;
  host.unlocked([&] {
    const GuestCall guest;
    prepared = std::make_shared<const Prepared>(choose_and_load(form));
    PreparedForms::get().add(form, prepared);
  });
  return prepared;
}

void run(const Prepared& prepared, const TensorCall& call, void* stream, Host& host) {
  const Form& form = call.form;
  const PerSlot<Address>& addresses = call.addresses;
  const std::array sizes = form.result_sizes();
  const Address out =
      form.layouts[kOut].is_given()
          ? addresses[kOut]
          : host.new_result(form.gpu(), form.result_type, std::span(sizes).last(form.result_rank));
  if (!prepared.gemm) return;
  const Gemm& gemm = *prepared.gemm;
  Address workspace = 0;
  if (gemm.workspace_bytes > 0) {
    workspace = round_up(host.new_workspace(form.gpu(), gemm.workspace_bytes + kWorkspaceAlignment - 1),
                         kWorkspaceAlignment);
  }

  const bool swaps = prepared.transposed;
  const auto launch = [&] {
    const GuestCall guest;
    Call launched{.d = out,
                  .c = addresses[kAddend],
                  .operands = {addresses[swaps ? kRight : kLeft], addresses[swaps ? kLeft : kRight]},
                  .arguments = {.alpha = call.alpha, .beta = call.beta}};
    // The product's type says whether they are block scales or the epilogue's.
    launched.block_scales = {addresses[swaps ? kRightScale : kLeftScale],
                             addresses[swaps ? kLeftScale : kRightScale]};
    launched.epilogue_input(EpilogueInput::scale_a) = launched.block_scales[kA];
    launched.epilogue_input(EpilogueInput::scale_b) = launched.block_scales[kB];
    launched.d_scales = addresses[kOutScale];
    launched.epilogue_input(EpilogueInput::bias) = addresses[kBias];
    gemm.launch(std::move(launched), workspace, gemm.workspace_bytes, stream);
  };
  host.unlocked(std::cref(launch));  // a launch waits while the stream's queue is full
}

}  // namespace heddle::tensors
