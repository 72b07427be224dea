// A file is a line with the checksum of its name and of all the rest, a line of JSON, and then the kernel's
// descriptor, metadata and code.
#include "amd/library/kernel_store.h"

#include <array>
#include <nlohmann/json.hpp>
#include <sstream>

#include "amd/codegen/object/code_object.h"
#include "parameters/fields.h"
#include "support/error.h"
#include "support/files.h"
#include "support/hash.h"
#include "support/own_binary.h"

namespace heddle::amd {
namespace {

constexpr std::string_view kStoredExtension = ".kernel";

std::string checksum_line(Arch arch, const std::string& name, std::string_view rest) {
  return fmt::format("{:016x}\n", stable_hash(fmt::format("{}/{}\n{}", heddle::name(arch), name, rest)));
}

// Linking changes the descriptor, and the metadata says the same.
std::uint64_t kernel_hash(const KernelParts& parts) { return stable_hash(parts.metadata + parts.code); }

[[noreturn]] void reject_taken_name(const std::string& name) {
  reject_invalid("another kernel of this library has the name {}", name);
}

}  // namespace

// A kernel's name covers all its parameters, so only a new generator can change its code.
KernelStore::KernelStore(std::filesystem::path folder)
    : folder_(std::move(folder)), generator_(build_identity()) {}

std::filesystem::path KernelStore::path_of(Arch arch, const std::string& name) const {
  return folder_ / heddle::name(arch) / (name + std::string(kStoredExtension));
}

bool KernelStore::claim(Arch arch, const KernelParts& parts) {
  const std::uint64_t hash = kernel_hash(parts);
  const std::scoped_lock guard(mutex_);
  return claims_.try_emplace({arch, parts.name}, hash).first->second == hash;
}

void KernelStore::write(Arch arch, const KernelParts& parts, Json head) const {
  head["metadata_bytes"] = parts.metadata.size();
  const std::string rest = head.dump() + '\n' + parts.descriptor + parts.metadata + parts.code;
  write_file(path_of(arch, parts.name),
             [&](std::ostream& out) { out << checksum_line(arch, parts.name, rest) << rest; });
}

std::optional<KernelParts> KernelStore::read(Arch arch, const std::string& name, Json& head) const {
  const std::filesystem::path path = path_of(arch, name);
  if (std::error_code absent; !is_regular_file(path, absent)) return std::nullopt;
  const std::string bytes = read_file(path);
  const std::string rest = bytes.substr(bytes.find('\n') + 1);
  if (!bytes.starts_with(checksum_line(arch, name, rest))) return std::nullopt;
  const std::size_t descriptor = rest.find('\n') + 1;
  const std::size_t metadata = descriptor + kDescriptorBytes;
  head = Json::parse(rest.substr(0, descriptor));
  const auto metadata_bytes = head.at("metadata_bytes").get<std::size_t>();
  return KernelParts{name, rest.substr(descriptor, kDescriptorBytes), rest.substr(metadata, metadata_bytes),
                     rest.substr(metadata + metadata_bytes)};
}

void KernelStore::put(Arch arch, const std::string& name, const KernelCode& code, bool is_reusable) {
  const KernelParts parts = extract_kernel(target_of(arch), code.code_object, name);
  if (!claim(arch, parts)) reject_taken_name(name);
  const auto [a, b] = with_every_field(Solution{}, code.parameters).operands;
  write(arch, parts,
        {{"generator", is_reusable ? generator_ : ""},
         {"figures", {code.vgprs, code.agprs, code.sgprs, code.code_bytes}},
         {"partitions", Json::array({a.partition, b.partition})}});
}

std::optional<KernelCode> KernelStore::find(const Kernel& kernel) {
  Json head;
  const std::optional<KernelParts> parts = read(kernel.arch, kernel.name, head);
  if (!parts || head.value("generator", "") != generator_) return std::nullopt;
  if (!claim(kernel.arch, *parts)) reject_taken_name(kernel.name);
  const auto [vgprs, agprs, sgprs, code_bytes] = head.at("figures").get<std::array<int, 4>>();
  Solution solution = kernel.solution;
  for (const Side side : kSides) head.at("partitions").at(side).get_to(solution.operands[side].partition);
  return code_of(
      {.solution = solution, .vgprs = vgprs, .agprs = agprs, .sgprs = sgprs, .code_bytes = code_bytes});
}

bool KernelStore::adopt(Arch arch, const KernelParts& parts) {
  if (!claim(arch, parts)) return false;
  Json head;
  const std::optional<KernelParts> present = read(arch, parts.name, head);
  if (!present || kernel_hash(*present) != kernel_hash(parts)) write(arch, parts, Json::object());
  return true;
}

KernelParts KernelStore::parts(Arch arch, const std::string& name) const {
  Json head;
  std::optional<KernelParts> parts = read(arch, name, head);
  if (!parts)
    throw InputError("{}: it was damaged or removed during the build", path_of(arch, name).string());
  return std::move(*parts);
}

std::string KernelStore::linked(Arch arch, const std::string& name) const {
  KernelParts kernel = parts(arch, name);
  std::ostringstream out;
  link(out, target_of(arch), 1, [&](std::size_t) { return kernel; });
  return std::move(out).str();
}

void KernelStore::prune(Arch arch, const std::set<std::string>& kept) const {
  std::error_code ignored;  // the library is written, and a file too many does no harm
  for (const auto& file : std::filesystem::directory_iterator(folder_ / name(arch), ignored)) {
    if (file.path().extension() == kStoredExtension && !kept.contains(file.path().stem().string()))
      remove(file.path(), ignored);
  }
}

}  // namespace heddle::amd
