#include <elf.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>
#include <vector>

#include "amd/object/code_object.h"
#include "amd/object/link.h"
#include "support/error.h"
#include "support/math.h"
#include "support/msgpack.h"

namespace heddle::amd {
namespace {

template <typename T>
std::vector<T> records_in(std::string_view bytes) {
  std::vector<T> records(bytes.size() / sizeof(T));
  std::memcpy(records.data(), bytes.data(), records.size() * sizeof(T));
  return records;
}

class ObjectReader {
 public:
  explicit ObjectReader(std::string_view file)
      : file_(file),
        header_(records_in<Elf64_Ehdr>(file.substr(0, sizeof(Elf64_Ehdr))).at(0)),
        sections_(
            records_in<Elf64_Shdr>(file.substr(header_.e_shoff, header_.e_shnum * sizeof(Elf64_Shdr)))) {}

  [[nodiscard]] int machine() const { return static_cast<int>(header_.e_flags & 0xff); }

  [[nodiscard]] Elf64_Sym symbol(const std::string& name) const {
    for (const Elf64_Shdr& table : sections_) {
      if (table.sh_type != SHT_SYMTAB) continue;
      const std::string_view names = contents(sections_.at(table.sh_link));
      for (const Elf64_Sym& each : records_in<Elf64_Sym>(contents(table))) {
        const bool is_defined = each.st_shndx != SHN_UNDEF && each.st_shndx < sections_.size();
        if (is_defined && name == &names.at(each.st_name)) return each;
      }
    }
    reject_invalid("it does not define the symbol {}", name);
  }

  // From the symbol to the end of its section.
  [[nodiscard]] std::string_view from(const Elf64_Sym& symbol) const {
    const Elf64_Shdr& section = sections_[symbol.st_shndx];
    return contents(section).substr(symbol.st_value - section.sh_addr);
  }

  [[nodiscard]] bool stands_alone(const Elf64_Sym& symbol) const {
    const auto relocates_it = [&](const Elf64_Shdr& each) {
      return each.sh_type == SHT_RELA && each.sh_info == symbol.st_shndx;
    };
    return symbol.st_value == sections_[symbol.st_shndx].sh_addr &&
           std::ranges::none_of(sections_, relocates_it);
  }

  [[nodiscard]] std::string metadata_of(const std::string& name) const {
    for (const Elf64_Shdr& section : sections_) {
      for (std::string_view notes = section.sh_type == SHT_NOTE ? contents(section) : ""; !notes.empty();) {
        const Elf64_Nhdr note = records_in<Elf64_Nhdr>(notes.substr(0, sizeof(Elf64_Nhdr))).at(0);
        notes = notes.substr(sizeof note + round_up(note.n_namesz, 4));
        Json document =
            note.n_type == kMetadataNote ? Json::from_msgpack(notes.substr(0, note.n_descsz)) : Json();
        for (const Json& entry : document["amdhsa.kernels"]) {
          if (entry.value(".symbol", "") == name + ".kd") return to_msgpack(entry);
        }
        notes = notes.substr(round_up(note.n_descsz, 4));
      }
    }
    reject_invalid("its metadata has no kernel with the symbol {}.kd", name);
  }

 private:
  [[nodiscard]] std::string_view contents(const Elf64_Shdr& section) const {
    return file_.substr(section.sh_offset, section.sh_size);
  }

  std::string_view file_;
  Elf64_Ehdr header_;
  std::vector<Elf64_Shdr> sections_;
};

}  // namespace

KernelParts extract_kernel(const AmdTarget& target, std::string_view object, const std::string& name) {
  const ObjectReader reader(object);
  if (reader.machine() != target.elf_machine)
    reject_invalid("it is not written for {}", heddle::name(target.arch));
  const Elf64_Sym entry = reader.symbol(name);
  if (!reader.stands_alone(entry))
    reject_unsupported(
        "its code must start its section, and may not take the address of anything outside it");
  const std::string_view descriptor = reader.from(reader.symbol(name + ".kd")).substr(0, kDescriptorBytes);
  if (descriptor.size() != kDescriptorBytes) reject_invalid("{}.kd is not a kernel descriptor", name);
  return {name, std::string(descriptor), reader.metadata_of(name), std::string(reader.from(entry))};
}

}  // namespace heddle::amd
