// A file is one line of JSON, then the kernel's descriptor, metadata and code.
#include "workflows/amd/kernel_store.h"

#include <nlohmann/json.hpp>

#include "amd/object/code_object.h"
#include "support/error.h"
#include "support/files.h"
#include "support/json.h"

namespace heddle {
namespace {

constexpr int kStoreFormat = 1;
constexpr std::string_view kStoredExtension = ".kernel";

// A kernel's name covers all its parameters, so only a new generator can change its code.
std::string generator_identity() {
  const std::filesystem::path program = "/proc/self/exe";
  return fmt::format("{}-{}", file_size(program), last_write_time(program).time_since_epoch().count());
}

std::size_t checksum(std::string_view bytes) { return std::hash<std::string_view>{}(bytes); }

}  // namespace

KernelStore::KernelStore(std::filesystem::path folder)
    : folder_(std::move(folder)), generator_(generator_identity()) {}

std::filesystem::path KernelStore::path_of(Arch arch, const std::string& name) const {
  return folder_ / heddle::name(arch) / (name + std::string(kStoredExtension));
}

void KernelStore::put(Arch arch, const std::string& name, const runtime::KernelCode& code) const {
  const amd::KernelParts parts = amd::extract_kernel(amd_target(arch), code.code_object, name);
  const std::string body = parts.descriptor + parts.metadata + parts.code;
  const Json head = {{"format", kStoreFormat},
                     {"generator", generator_},
                     {"checksum", checksum(body)},
                     {"metadata_bytes", parts.metadata.size()},
                     {"figures", {code.vgprs, code.agprs, code.sgprs, code.code_bytes}},
                     {"partitions", Json::array({code.solution.operands[kA].partition,
                                                 code.solution.operands[kB].partition})}};
  update_file(path_of(arch, name), [&](std::ostream& out) { out << head << '\n' << body; });
}

std::optional<runtime::KernelCode> KernelStore::find(const runtime::Kernel& kernel) const {
  const std::filesystem::path path = path_of(kernel.arch, kernel.name);
  if (std::error_code absent; !is_regular_file(path, absent)) return std::nullopt;
  const std::string bytes = read_file(path);
  const std::size_t body = bytes.find('\n') + 1;
  try {
    const Json head = Json::parse(bytes.substr(0, body));
    if (head.at("format") != kStoreFormat || head.at("generator") != generator_ ||
        head.at("checksum") != checksum(bytes.substr(body)))
      return std::nullopt;
    const auto [vgprs, agprs, sgprs, code_bytes] = head.at("figures").get<std::array<int, 4>>();
    runtime::KernelCode code{.solution = kernel.solution,
                             .vgprs = vgprs,
                             .agprs = agprs,
                             .sgprs = sgprs,
                             .code_bytes = code_bytes};
    for (const Side side : kSides)
      head.at("partitions").at(side).get_to(code.solution.operands[side].partition);
    return code;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

amd::KernelParts KernelStore::parts(Arch arch, const std::string& name) const {
  const std::string bytes = read_file(path_of(arch, name));
  const std::size_t descriptor = bytes.find('\n') + 1;
  const std::size_t metadata = descriptor + amd::kDescriptorBytes;
  const auto metadata_bytes =
      Json::parse(bytes.substr(0, descriptor)).at("metadata_bytes").get<std::size_t>();
  return {name, bytes.substr(descriptor, amd::kDescriptorBytes), bytes.substr(metadata, metadata_bytes),
          bytes.substr(metadata + metadata_bytes)};
}

void KernelStore::prune(Arch arch, const std::set<std::string_view>& kept) const {
  std::error_code absent;
  for (const auto& file : std::filesystem::directory_iterator(folder_ / name(arch), absent)) {
    if (file.path().extension() == kStoredExtension && !kept.contains(file.path().stem().string()))
      remove(file.path());
  }
}

}  // namespace heddle
