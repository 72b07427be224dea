// The one interface behind which a vendor's code lies: candidates, planning, generation and launch. Shared
// code reaches a vendor only through it. backends.cpp lists the back ends of this build.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backend/device.h"
#include "backend/experts.h"
#include "backend/gemm.h"
#include "backend/kernel.h"
#include "backend/request.h"
#include "support/error.h"

namespace heddle {

// Every function is thread safe, and throws a Rejection where no kernel can do what is asked.
class Backend {
 public:
  struct CostUnit {
    std::string_view symbol;  // in text
    std::string_view word;    // in the names of JSON fields
    int decimals;
  };
  struct Facts {
    std::vector<Arch> targets;
    std::string_view driver;           // the name of the API through which its GPUs are reached
    std::string_view assembly_suffix;  // of the files that it writes
    CostUnit cost_unit;
    bool has_emulator = false;
    bool obeys_max_lds = false;  // a config's MaxLDS is a limit on its kernels
  };

  explicit Backend(Facts facts) : facts(std::move(facts)) {}
  virtual ~Backend() = default;

  // The cost model's pick. It knows nothing of tuning records; see runtime/select.h.
  [[nodiscard]] virtual Choice choose(const Request& request) const = 0;
  // What is worth trying when tuning, cheapest first.
  [[nodiscard]] virtual std::vector<Candidate> candidates(const Request& request) const = 0;
  [[nodiscard]] virtual CostOfShape cost_of(const Request& request, const Settings& solution) const = 0;
  // For compiling ahead: problems that differ from the request's only in `size`, such as &Shape::n for the
  // tokens of a linear layer. There is one for each kernel that choose() gives as that size goes from 1 up,
  // except that a kernel which only a few odd sizes get may be missed.
  [[nodiscard]] virtual std::vector<Problem> one_problem_per_kernel(const Request& request,
                                                                    std::int64_t Shape::* /*size*/) const {
    return {request.problem};
  }
  // Whether the vendor's own library is expected to be faster. Only the problem and the GPU decide.
  [[nodiscard]] virtual bool expects_to_lose(const Request& /*request*/) const { return false; }

  // Every parameter that the pipeline of `given` honours, before planning derives any.
  [[nodiscard]] virtual Settings complete(const Settings& given) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Kernel> plan(Arch arch, const ProblemType& type,
                                                     const Settings& given) const = 0;
  // The kernel in `folder` that `given` names, or null if it names none. `given` receives the parameters that
  // the kernel's file states.
  [[nodiscard]] virtual std::unique_ptr<Kernel> plan_hand_written(Arch /*arch*/, const ProblemType& /*type*/,
                                                                  const std::filesystem::path& /*folder*/,
                                                                  Settings& /*given*/) const {
    return nullptr;
  }

  // What the vendor's library would build a logic file's solutions with. Either part may be empty.
  struct LibraryContext {
    std::string launcher;  // a value of the parameter Launcher
    std::filesystem::path custom_kernels;
  };
  [[nodiscard]] virtual LibraryContext library_context(Arch /*arch*/,
                                                       const std::filesystem::path& /*logic*/) const {
    return {};
  }

  // These two throw a NoDevice if there is no such GPU.
  [[nodiscard]] virtual Arch arch_of_gpu(int ordinal) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Device> open_gpu(Arch arch, int ordinal) const = 0;
  // Returns null if the back end has no emulator.
  [[nodiscard]] virtual std::unique_ptr<Device> open_emulator() const { return nullptr; }
  // The request for which the device's solutions are chosen: it names the card, and has the problem as the
  // kernels will see it.
  [[nodiscard]] virtual Request request_on(const DeviceId& device, Request request) const = 0;
  // These three take a solution for request_on(), with the request as it was before. The first compiles
  // nothing, and an emulator answers it as the target's usual card would.
  [[nodiscard]] virtual std::uint64_t workspace_bytes(const DeviceId& device, const Request& request,
                                                      const Settings& solution,
                                                      const Alignments& alignments) const = 0;
  // Loads the solution's kernels on the device.
  [[nodiscard]] virtual std::unique_ptr<DeviceGemm> make_gemm(const DeviceId& device, const Request& request,
                                                              const Settings& solution,
                                                              const Alignments& alignments) const = 0;
  // Compiles what make_gemm() would load. Unlike loading, this never waits for a kernel that is running.
  virtual void compile(const DeviceId& device, const Request& request, const Settings& solution,
                       const Alignments& alignments) const = 0;
  // Chooses and loads the kernels of a whole layer of experts.
  [[nodiscard]] virtual std::unique_ptr<DeviceExperts> make_experts(const DeviceId& /*device*/,
                                                                    const ExpertsRequest& /*request*/) const {
    reject_unsupported("a fused layer of experts (moe) is not supported by the {} back end", facts.driver);
  }
  // The part of a GPU that work on `stream` may use, which lasts as long as the process. Null where every
  // stream has the whole GPU.
  [[nodiscard]] virtual const GpuProperties* share_of(int /*ordinal*/, void* /*stream*/) const {
    return nullptr;
  }
  // How many kernels this process has had the driver compile for a GPU.
  [[nodiscard]] virtual std::size_t compiled_kernels(int /*ordinal*/) const { return 0; }

  const Facts facts;
};

// These two are defined in the list of back ends. The first throws a Rejection, and the second a NoDevice, if
// this build lacks the back end.
const Backend& backend_for(Arch arch);
const Backend& backend_for(const DeviceId& device);

inline std::unique_ptr<Kernel> plan_kernel(Arch arch, const ProblemType& type, const Settings& given) {
  return backend_for(arch).plan(arch, type, given);
}

}  // namespace heddle
