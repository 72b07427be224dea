// The functions of heddle.h. Each turns exceptions into a status and a message.
#include "heddle/heddle.h"

#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <span>
#include <variant>
#include <vector>

#include "backend/backend.h"
#include "capi/translate.h"
#include "runtime/records.h"
#include "support/error.h"
#include "support/guest.h"
#include "support/parallel.h"

struct heddle_plan {
  std::variant<heddle::Gemm, heddle::Experts> work;
  std::string description;
  std::string solution = {};
};

namespace {

using heddle::InputError;

// The buffer has a fixed size, so that reporting a lack of memory allocates nothing.
thread_local std::array<char, 1024> latest_message;

heddle_status failure(heddle_status status, std::string_view message) {
  latest_message[message.copy(latest_message.data(), latest_message.size() - 1)] = '\0';
  return status;
}

template <typename Work>
heddle_status guarded(const Work& work) {
  try {
    const heddle::GuestCall call;
    work();
    return HEDDLE_OK;
  } catch (const heddle::NoDevice& error) {
    return failure(HEDDLE_NO_DEVICE, error.what());
  } catch (const heddle::DeviceError& error) {
    return failure(HEDDLE_DEVICE_ERROR, error.what());
  } catch (const InputError& error) {
    return failure(HEDDLE_INVALID_ARGUMENT, error.what());
  } catch (const heddle::Rejection& error) {
    return failure(HEDDLE_NO_SOLUTION, error.what());
  } catch (const std::bad_alloc&) {
    return failure(HEDDLE_OUT_OF_MEMORY, "the host is out of memory");
  } catch (const std::exception& error) {
    return failure(HEDDLE_INTERNAL_ERROR, error.what());
  }
}

template <typename T>
T& required(T* pointer, std::string_view name) {
  if (pointer == nullptr) throw InputError("{} is null", name);
  return *pointer;
}

std::string describe(const heddle::DeviceId& device, const heddle::Choice& choice) {
  return to_string(without_defaults(backend_for(device).complete(choice.solution))) + "\n" + choice.reason;
}

// The device as this thread has it. The threads that compile have no context of their own.
heddle::DeviceId device_here(heddle_device device, int ordinal) {
  heddle::DeviceId id = heddle::capi::device_from(device, ordinal);
  id.share = backend_for(id).share_of(ordinal, nullptr);
  return id;
}

// Returns how many it has made. On failure it makes none.
std::size_t make_plans(heddle_device device, int ordinal, const heddle_problem* problem,
                       std::span<heddle_plan*> plans) {
  const heddle_problem whole = heddle::capi::completed(problem);
  const heddle::Product product = heddle::capi::product_from(whole);
  const heddle::DeviceId id = device_here(device, ordinal);
  std::vector<std::unique_ptr<heddle_plan>> made;
  for (heddle::Gemm& gemm :
       make_gemms(id, product, heddle::capi::request_from(whole, id, product), plans.size())) {
    const heddle::Choice choice = gemm.kernels->choice;
    made.push_back(std::make_unique<heddle_plan>(heddle_plan{
        std::move(gemm), describe(id, choice), to_string(backend_for(id).complete(choice.solution))}));
  }
  std::ranges::transform(made, plans.begin(), &std::unique_ptr<heddle_plan>::release);
  return made.size();
}

// `Work` is what the plan must hold, and `maker` is the function that makes such a plan.
template <typename Work, typename Arguments>
heddle_status launch(const heddle_plan* plan, const Arguments* arguments, void* stream,
                     std::string_view maker) {
  return guarded([&] {
    const Work* work = std::get_if<Work>(&required(plan, "plan").work);
    if (work == nullptr) throw InputError("the plan does not come from {}()", maker);
    const Arguments whole = heddle::capi::completed(arguments);
    work->launch(heddle::capi::call_from(whole, *work), heddle::capi::address_of(whole.workspace),
                 whole.workspace_bytes, stream);
  });
}

}  // namespace

heddle_status heddle_plan_create(heddle_device device, int ordinal, const heddle_problem* problem,
                                 heddle_plan** plan) {
  return guarded([&] {
    required(plan, "plan") = nullptr;
    make_plans(device, ordinal, problem, {plan, 1});
  });
}

heddle_status heddle_plan_candidates(heddle_device device, int ordinal, const heddle_problem* problem,
                                     heddle_plan** plans, size_t capacity, size_t* count) {
  return guarded([&] {
    required(count, "count") = 0;
    if (capacity == 0) throw InputError("capacity is 0");
    *count = make_plans(device, ordinal, problem, {&required(plans, "plans"), capacity});
  });
}

heddle_status heddle_compile_ahead(heddle_device device, int ordinal, const heddle_problem* problems,
                                   size_t count) {
  return guarded([&] {
    if (count == 0) return;
    const heddle::DeviceId id = device_here(device, ordinal);
    const std::size_t stride = heddle::capi::completed(problems).struct_bytes;  // the caller's may be shorter
    heddle::parallel_for(count, 0, [&](std::size_t i) {
      const heddle_problem whole = heddle::capi::completed(
          reinterpret_cast<const heddle_problem*>(reinterpret_cast<const char*>(problems) + i * stride));
      const heddle::Product product = heddle::capi::product_from(whole);
      compile_gemm(id, product, heddle::capi::request_from(whole, id, product));
    });
  });
}

heddle_status heddle_experts_plan_create(heddle_device device, int ordinal, const heddle_expert_layer* layer,
                                         heddle_plan** plan) {
  return guarded([&] {
    required(plan, "plan") = nullptr;
    const heddle::DeviceId id = heddle::capi::device_from(device, ordinal);
    heddle::Experts experts = make_experts(id, heddle::capi::request_from(heddle::capi::completed(layer)));
    const auto& [up, down] = experts.kernels->choices;
    std::string description = describe(id, up) + "\n" + describe(id, down);
    *plan = new heddle_plan{std::move(experts), std::move(description)};
  });
}

void heddle_plan_destroy(heddle_plan* plan) { delete plan; }

size_t heddle_plan_workspace_bytes(const heddle_plan* plan) {
  return plan != nullptr ? std::visit([](const auto& work) { return work.workspace_bytes; }, plan->work) : 0;
}

const char* heddle_plan_description(const heddle_plan* plan) {
  return plan != nullptr ? plan->description.c_str() : "";
}

const char* heddle_plan_solution(const heddle_plan* plan) {
  return plan != nullptr ? plan->solution.c_str() : "";
}

heddle_status heddle_launch(const heddle_plan* plan, const heddle_arguments* arguments, void* stream) {
  return launch<heddle::Gemm>(plan, arguments, stream, "heddle_plan_create");
}

heddle_status heddle_experts_launch(const heddle_plan* plan, const heddle_expert_arguments* arguments,
                                    void* stream) {
  return launch<heddle::Experts>(plan, arguments, stream, "heddle_experts_plan_create");
}

heddle_status heddle_weight_describe(const heddle_stored_weight* stored, heddle_weight* weight) {
  return guarded([&] {
    const heddle_stored_weight whole = heddle::capi::completed(stored);
    const auto tensors = heddle::capi::tensors_from(whole);
    heddle::capi::describe({whole.format, tensors, whole.interleaved != 0}, weight);
  });
}

heddle_status heddle_weight_pack(const heddle_stored_weight* stored, void* packed, size_t bytes,
                                 int32_t* order) {
  return guarded([&] {
    const heddle_stored_weight whole = heddle::capi::completed(stored);
    const auto tensors = heddle::capi::tensors_from(whole);
    const heddle::weights::Packer packer(whole.format, tensors, whole.interleaved != 0);
    if (!packer.order().empty()) std::ranges::copy(packer.order(), &required(order, "order"));
    packer.write({&required(static_cast<std::byte*>(packed), "packed"), bytes});
  });
}

heddle_status heddle_load_tuning(const char* path) {
  return guarded([&] { heddle::load_records(&required(path, "path")); });
}

const char* heddle_error_message() { return latest_message.data(); }

const char* heddle_version() { return HEDDLE_VERSION; }
