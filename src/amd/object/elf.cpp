// Writes the shared object that the HSA loader takes. Its one relocation, from each descriptor to its code,
// is known here, so no linker is needed. Addresses equal file offsets, plus a page for each segment before.
#include <elf.h>

#include <cstring>

#include "amd/object/code_object.h"
#include "support/math.h"

namespace heddle::amd {
namespace {

constexpr int kPageBytes = 0x1000;
constexpr int kHsaAbi = 64;
constexpr int kHsaAbiVersion5 = 3;
constexpr int kMetadataNote = 32;
constexpr int kXnackEither = 0x100;
constexpr int kSramEccEither = 0x400;
constexpr int kSegments = 6;

enum Section : std::uint16_t {
  kNote = 1,
  kDynsym,
  kHash,
  kDynstr,
  kRodata,
  kText,
  kDynamic,
  kSymtab,
  kStrtab,
  kShstrtab,
  kSections
};

template <typename T>
std::string bytes_of(const T& values) {
  return {reinterpret_cast<const char*>(std::data(values)), std::size(values) * sizeof(*std::data(values))};
}

Elf64_Word add_name(std::string& table, const std::string& name) {
  table += name + '\0';
  return static_cast<Elf64_Word>(table.size() - name.size() - 1);
}

std::string note(const std::string& payload) {
  std::string out =
      bytes_of(std::array<Elf64_Word, 3>{7, static_cast<Elf64_Word>(payload.size()), kMetadataNote});
  out += std::string("AMDGPU\0\0", 8) + payload;
  out.resize(round_up(out.size(), 4));
  return out;
}

// One bucket, which chains all the symbols.
std::string hash_table(Elf64_Word symbols) {
  std::vector<Elf64_Word> words = {1, symbols, symbols - 1, 0};
  for (Elf64_Word i = 1; i < symbols; ++i) words.push_back(i - 1);
  return bytes_of(words);
}

class Writer {
 public:
  Writer() : file_(sizeof(Elf64_Ehdr) + kSegments * sizeof(Elf64_Phdr), '\0') {}

  // Sections are added in the order of Section.
  void add(Section index, const std::string& name, Elf64_Shdr header, const std::string& contents) {
    file_.resize(round_up(file_.size(), header.sh_addralign));
    header.sh_name = add_name(names_, name);
    header.sh_offset = file_.size();
    if ((header.sh_flags & SHF_ALLOC) != 0)
      header.sh_addr = file_.size() + kPageBytes * std::max(0, index - kRodata);
    file_ += index == kShstrtab ? names_ : contents;
    header.sh_size = file_.size() - header.sh_offset;
    sections_[index] = header;
  }

  void overwrite(Section index, const std::string& contents) {
    file_.replace(sections_[index].sh_offset, contents.size(), contents);
  }

  [[nodiscard]] Elf64_Addr address(Section index) const { return sections_[index].sh_addr; }

  std::string finish(const AmdTarget& target) {
    add(kShstrtab, ".shstrtab", {.sh_type = SHT_STRTAB, .sh_addralign = 1}, "");
    file_.resize(round_up(file_.size(), 8));
    const Elf64_Ehdr header{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                                        EV_CURRENT, kHsaAbi, kHsaAbiVersion5},
                            .e_type = ET_DYN,
                            .e_machine = EM_AMDGPU,
                            .e_version = EV_CURRENT,
                            .e_phoff = sizeof(Elf64_Ehdr),
                            .e_shoff = file_.size(),
                            .e_flags = static_cast<Elf64_Word>(target.elf_machine | kSramEccEither |
                                                               (target.is_gfx12() ? 0 : kXnackEither)),
                            .e_ehsize = sizeof(Elf64_Ehdr),
                            .e_phentsize = sizeof(Elf64_Phdr),
                            .e_phnum = kSegments,
                            .e_shentsize = sizeof(Elf64_Shdr),
                            .e_shnum = kSections,
                            .e_shstrndx = kShstrtab};
    const Elf64_Xword read_only = sections_[kRodata].sh_offset + sections_[kRodata].sh_size;
    const Elf64_Xword table = kSegments * sizeof(Elf64_Phdr);
    const std::array<Elf64_Phdr, kSegments> segments = {{
        {PT_PHDR, PF_R, header.e_phoff, header.e_phoff, header.e_phoff, table, table, 8},
        {PT_LOAD, PF_R, 0, 0, 0, read_only, read_only, kPageBytes},
        segment(PT_LOAD, PF_R | PF_X, kText, kPageBytes),
        segment(PT_LOAD, PF_R | PF_W, kDynamic, kPageBytes),
        segment(PT_DYNAMIC, PF_R | PF_W, kDynamic, 8),
        segment(PT_NOTE, PF_R, kNote, 4),
    }};
    const std::string start = bytes_of(std::array{header}) + bytes_of(segments);
    return file_.replace(0, start.size(), start) + bytes_of(sections_);
  }

 private:
  [[nodiscard]] Elf64_Phdr segment(Elf64_Word type, Elf64_Word flags, Section index,
                                   Elf64_Xword alignment) const {
    const Elf64_Shdr& s = sections_[index];
    return {type, flags, s.sh_offset, s.sh_addr, s.sh_addr, s.sh_size, s.sh_size, alignment};
  }

  std::string file_;
  std::string names_ = std::string(1, '\0');
  std::array<Elf64_Shdr, kSections> sections_{};
};

}  // namespace

std::string code_object(const AmdTarget& target, std::span<const KernelImage> kernels) {
  std::string names(1, '\0');
  std::string text;
  std::vector<Elf64_Sym> symbols(1);
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    text.resize(round_up(text.size(), kCodeAlignment));
    symbols.push_back({add_name(names, kernels[i].name), ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), STV_PROTECTED,
                       kText, text.size(), kernels[i].code.size()});
    symbols.push_back({add_name(names, kernels[i].name + ".kd"), ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT),
                       STV_PROTECTED, kRodata, i * kDescriptorBytes, kDescriptorBytes});
    text += kernels[i].code;
  }

  Writer file;
  const auto symbol_table = [](Elf64_Word type, Elf64_Xword flags, Section strings) {
    return Elf64_Shdr{.sh_type = type,
                      .sh_flags = flags,
                      .sh_link = strings,
                      .sh_info = 1,
                      .sh_addralign = 8,
                      .sh_entsize = sizeof(Elf64_Sym)};
  };
  file.add(kNote, ".note", {.sh_type = SHT_NOTE, .sh_flags = SHF_ALLOC, .sh_addralign = 4},
           note(metadata(target, kernels)));
  file.add(kDynsym, ".dynsym", symbol_table(SHT_DYNSYM, SHF_ALLOC, kDynstr), bytes_of(symbols));
  file.add(
      kHash, ".hash",
      {.sh_type = SHT_HASH, .sh_flags = SHF_ALLOC, .sh_link = kDynsym, .sh_addralign = 4, .sh_entsize = 4},
      hash_table(symbols.size()));
  file.add(kDynstr, ".dynstr", {.sh_type = SHT_STRTAB, .sh_flags = SHF_ALLOC, .sh_addralign = 1}, names);
  file.add(kRodata, ".rodata",
           {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC, .sh_addralign = kDescriptorBytes},
           std::string(kernels.size() * kDescriptorBytes, '\0'));
  file.add(kText, ".text",
           {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_EXECINSTR, .sh_addralign = kCodeAlignment},
           text + end_padding(target));

  for (Elf64_Sym& symbol : std::span(symbols).subspan(1))
    symbol.st_value += file.address(static_cast<Section>(symbol.st_shndx));
  std::string descriptors;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    descriptors +=
        descriptor(target, kernels[i],
                   static_cast<std::int64_t>(symbols[2 * i + 1].st_value - symbols[2 * i + 2].st_value));
  }
  file.overwrite(kDynsym, bytes_of(symbols));
  file.overwrite(kRodata, descriptors);

  const std::array<Elf64_Dyn, 6> dynamic = {{{DT_SYMTAB, {file.address(kDynsym)}},
                                             {DT_SYMENT, {sizeof(Elf64_Sym)}},
                                             {DT_STRTAB, {file.address(kDynstr)}},
                                             {DT_STRSZ, {names.size()}},
                                             {DT_HASH, {file.address(kHash)}},
                                             {DT_NULL, {0}}}};
  file.add(kDynamic, ".dynamic",
           {.sh_type = SHT_DYNAMIC,
            .sh_flags = SHF_ALLOC | SHF_WRITE,
            .sh_link = kDynstr,
            .sh_addralign = 8,
            .sh_entsize = sizeof(Elf64_Dyn)},
           bytes_of(dynamic));
  file.add(kSymtab, ".symtab", symbol_table(SHT_SYMTAB, 0, kStrtab), bytes_of(symbols));
  file.add(kStrtab, ".strtab", {.sh_type = SHT_STRTAB, .sh_addralign = 1}, names);
  return file.finish(target);
}

}  // namespace heddle::amd
