#include "emulator/decode/machine_code.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/BinaryFormat/ELF.h>
#include <llvm/MC/MCAsmBackend.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCCodeEmitter.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstPrinter.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCObjectFileInfo.h>
#include <llvm/MC/MCObjectWriter.h>
#include <llvm/MC/MCParser/MCAsmParser.h>
#include <llvm/MC/MCParser/MCTargetAsmParser.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCStreamer.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/MCTargetOptions.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/SourceMgr.h>

#include <algorithm>

#include "emulator/decode/code_object.h"
#include "support/error.h"
#include "support/line_ends.h"
#include "support/text.h"

extern "C" {
void LLVMInitializeAMDGPUTargetInfo();
void LLVMInitializeAMDGPUTargetMC();
void LLVMInitializeAMDGPUAsmParser();
void LLVMInitializeAMDGPUDisassembler();
}

namespace heddle::emulator {
namespace {

constexpr u64 kMaxRepeats = 1'000'000;
// `assemble` marks each instruction with a symbol whose name is <this prefix><line>.<serial number>.
constexpr std::string_view kLineSymbolPrefix = "heddle.line.";

const llvm::Triple& triple() {
  static const llvm::Triple instance("amdgcn-amd-amdhsa");
  return instance;
}

const llvm::Target& target() {
  static const llvm::Target* const instance = [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmParser();
    LLVMInitializeAMDGPUDisassembler();
    std::string error;
    return llvm::TargetRegistry::lookupTarget(triple(), error);
  }();
  return *instance;
}

}  // namespace

// The tables that LLVM needs both to assemble and to disassemble.
struct Tables {
  Tables(llvm::StringRef processor, const std::vector<std::string>& features)
      : registers(target().createMCRegInfo(triple())),
        syntax(target().createMCAsmInfo(*registers, triple(), options)),
        instructions(target().createMCInstrInfo()),
        subtarget(target().createMCSubtargetInfo(triple(), processor, llvm::join(features, ","))) {}

  llvm::MCTargetOptions options;
  std::unique_ptr<llvm::MCRegisterInfo> registers;
  std::unique_ptr<llvm::MCAsmInfo> syntax;
  std::unique_ptr<llvm::MCInstrInfo> instructions;
  std::unique_ptr<llvm::MCSubtargetInfo> subtarget;
};

// LLVM's disassembler crashes where a literal lies beyond the bytes that it has, or beyond the target's
// longest instruction. So it gets more of both than it can use.
struct AmpleSyntax : llvm::MCAsmInfo {
  static constexpr unsigned kBytes = 32;
  AmpleSyntax() { MaxInstLength = kBytes; }
};

namespace {

// Calls visit(line number, directive, the rest) for each line that starts with a directive.
template <typename Visit>
void for_each_directive(llvm::StringRef text, Visit visit) {
  for (int line = 1; !text.empty(); ++line) {
    const auto [head, tail] = text.split('\n');
    const llvm::StringRef statement = head.trim();
    const std::size_t end = statement.find_first_of(" \t");
    if (statement.starts_with(".")) visit(line, statement.substr(0, end), statement.substr(end).ltrim());
    text = tail;
  }
}

// LLVM has to be told of a wave size that is not the GPU's default.
std::vector<std::string> wave_features(const Gpu& gpu) {
  if (&gpu == emulated_gpu(gpu.name)) return {};
  return {fmt::format("+wavefrontsize{}", gpu.wave_size)};
}

std::vector<std::string> decoder_features(const Gpu& gpu) {
  std::vector<std::string> features = wave_features(gpu);
  if (gpu.true16) features.emplace_back("+real-true16");
  return features;
}

struct TargetId {
  const Gpu* gpu = nullptr;
  std::vector<std::string> features;
  bool is_strict = false;
  llvm::StringRef in_text;  // the target's whole name, between its quotes
  std::string for_llvm;     // the same as LLVM 22 spells it: later versions have other triples, and -strict
};

// Reads a line such as `.amdgcn_target "amdgcn-amd-amdhsa--gfx950:sramecc+:xnack-"`, and the wave size.
TargetId target_named_in(llvm::StringRef text, std::string_view name) {
  llvm::SmallVector<llvm::StringRef> parts;
  llvm::StringRef quoted;
  bool is_wave64 = false;
  for_each_directive(text, [&](int, llvm::StringRef directive, llvm::StringRef rest) {
    u64 value = 0;
    if (directive == ".amdhsa_wavefront_size32" && !rest.consumeInteger(0, value)) is_wave64 = value == 0;
    if (directive != ".amdgcn_target" || !parts.empty()) return;
    rest.substr(rest.find("gfx")).split('"').first.split(parts, ':');
    quoted = rest.split('"').second.split('"').first;
  });
  if (parts.empty()) {
    throw InputError(
        "{}: no target is named; add a line such as .amdgcn_target \"amdgcn-amd-amdhsa--gfx950\"", name);
  }
  llvm::StringRef processor = parts[0];
  const bool is_strict = !quoted.empty() && processor.consume_back("-strict");
  TargetId id{.gpu = emulated_gpu(processor),
              .is_strict = is_strict,
              .in_text = quoted,
              .for_llvm = triple().str() + "--" + processor.str()};
  if (id.gpu == nullptr || (is_strict && id.gpu->strict_elf_machine == 0))
    throw InputError("{}: written for '{}'; the emulator runs {}", name, parts[0].str(),
                     emulated_gpu_names());
  if (is_strict) return id;
  if (is_wave64) id.features = wave_features(with_wave_size(*id.gpu, 64));
  for (const llvm::StringRef feature : llvm::drop_begin(parts)) {
    id.for_llvm += ":" + feature.str();
    if (feature.drop_back(feature.empty() ? 0 : 1) != "xnack" && !feature.starts_with("sramecc")) continue;
    id.features.push_back(feature.back() + feature.drop_back().str());
  }
  return id;
}

// LLVM expands a repetition in memory before anything can stop it.
void refuse_huge_repetitions(llvm::StringRef text, std::string_view name) {
  std::vector<u64> repeats = {1};
  for_each_directive(text, [&](int line, llvm::StringRef directive, llvm::StringRef rest) {
    u64 count = 1;
    if (directive == ".rept" || directive == ".rep" || directive.starts_with(".irp")) {
      rest.consumeInteger(0, count);
      repeats.push_back(repeats.back() * std::min(count, kMaxRepeats + 1));
    } else if (directive == ".endr" && repeats.size() > 1) {
      repeats.pop_back();
    } else if (directive == ".fill" || directive == ".space" || directive == ".skip" ||
               directive == ".zero") {
      constexpr u64 kMaxFilled = kMaxImageBytes / 8;  // an item has up to 8 bytes
      rest.consumeInteger(0, count);
      if (count > kMaxFilled / std::max<u64>(repeats.back(), 1))
        throw InputError("{}:{}: fills more than the limit of {} items", name, line, kMaxFilled);
    }
    if (repeats.back() > kMaxRepeats)
      throw InputError("{}:{}: repeats more than the limit of {} times", name, line, kMaxRepeats);
  });
}

// Collects the object file, and refuses to grow without bound.
class ObjectStream : public llvm::raw_pwrite_stream {
 public:
  explicit ObjectStream(std::string_view name) : raw_pwrite_stream(true), name_(name) {}
  std::string bytes;

 private:
  void write_impl(const char* data, std::size_t size) override {
    if (bytes.size() + size > kMaxImageBytes)
      throw InputError("{}: assembles to more than the limit of {} MiB", name_, kMaxImageBytes >> 20);
    bytes.append(data, size);
  }
  void pwrite_impl(const char* data, std::size_t size, u64 offset) override {
    bytes.replace(offset, size, data, size);
  }
  [[nodiscard]] u64 current_pos() const override { return bytes.size(); }

  std::string_view name_;
};

// Lets `before` see each instruction as it is encoded.
class ObservedEmitter : public llvm::MCCodeEmitter {
 public:
  ObservedEmitter(llvm::MCCodeEmitter* emitter, std::function<void(const llvm::MCInst&)> before)
      : emitter_(emitter), before_(std::move(before)) {}

  void encodeInstruction(const llvm::MCInst& instruction, llvm::SmallVectorImpl<char>& code,
                         llvm::SmallVectorImpl<llvm::MCFixup>& fixups,
                         const llvm::MCSubtargetInfo& subtarget) const override {
    before_(instruction);
    emitter_->encodeInstruction(instruction, code, fixups, subtarget);
  }

 private:
  std::unique_ptr<llvm::MCCodeEmitter> emitter_;
  std::function<void(const llvm::MCInst&)> before_;
};

// LLVM decodes an SDWA instruction that selects a reserved part of a register, but crashes in printing it.
bool selects_reserved_part(u32 first, u32 second) {
  constexpr u32 kSdwaSource = 0xF9;
  if (first >> 31 != 0 || (first & 0x1FF) != kSdwaSource) return false;
  const auto is_all_ones = [&](int shift, u32 mask) { return (second >> shift & mask) == mask; };
  const bool is_comparison = first >> 25 == 0x3E;  // a comparison has its scalar destination in bits 8 to 15
  return is_all_ones(16, 7) || is_all_ones(24, 7) ||
         (!is_comparison && (is_all_ones(8, 7) || is_all_ones(11, 3)));
}

// LLVM crashes in decoding a barrier instruction whose number is a literal, which the hardware does not take.
bool names_barrier_by_literal(const Gpu& gpu, u32 word) {
  constexpr u32 kSop1 = 0x17D;
  constexpr u32 kFirstLiteral = 254;
  const u64 opcode = field(word, 8, 8);
  return gpu.split_barriers && word >> 23 == kSop1 && field(word, 0, 8) >= kFirstLiteral &&
         ((opcode >= 78 && opcode <= 82) || opcode == 87);
}

struct Diagnostics {
  std::string first_error;
  int error_line = 0;
  int noted_line = 0;  // of the latest note; inside a macro, that is the line of its outermost use

  void add(const llvm::SMDiagnostic& diagnostic) {
    if (diagnostic.getKind() == llvm::SourceMgr::DK_Note) noted_line = diagnostic.getLineNo();
    if (diagnostic.getKind() != llvm::SourceMgr::DK_Error || !first_error.empty()) return;
    first_error =
        fmt::format("{}: {:.200}", diagnostic.getMessage().str(), diagnostic.getLineContents().trim().str());
    error_line = diagnostic.getLineNo();
  }
};

// LLVM 22 insists on its own values in fields that the hardware ignores and other toolchains leave 0.
void fill_ignored_fields(const Gpu& gpu, u32* words) {
  const u32 opcode = words[0] >> 16;
  if (gpu.tensor_data_mover && (opcode == 0xD031 || opcode == 0xD071)) {  // tensor load and store
    words[0] |= 0x00400001;
    words[1] = (words[1] & 0x00FFFFFF) | 0x7C000000;
  } else if (gpu.block_scaled_wmma && opcode == 0xCC88) {  // 32x16x128 fp4
    words[0] |= 0x4000;
  } else if (gpu.block_scaled_wmma &&
             (opcode == 0xCC35 || opcode == 0xCC3A)) {  // the prefix that carries scales
    words[1] = (words[1] & ~(0x1FFU << 18)) | (0x100U << 18);
    if (words[2] >> 16 == 0xCC88) words[2] |= 0x4000;
  }
}

}  // namespace

std::string assemble(std::string_view saved, std::string_view name) {
  if (saved.starts_with("\xEF\xBB\xBF")) saved.remove_prefix(3);
  // LLVM ends a statement at a carriage return, but counts only line feeds.
  std::string source = with_line_feeds(saved);
  const std::string_view text = source;
  if (text.find('\0') != std::string_view::npos)
    throw InputError("{}: neither an ELF code object nor UTF-8 assembly: it holds NUL bytes", name);
  refuse_huge_repetitions(text, name);
  const TargetId id = target_named_in(text, name);
  if (!id.in_text.empty()) source.replace(id.in_text.data() - text.data(), id.in_text.size(), id.for_llvm);
  Tables tables(id.gpu->name, id.features);
  tables.options.MCSaveTempLabels = true;

  Diagnostics diagnostics;
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(source, name), llvm::SMLoc());
  sources.setDiagHandler(
      [](const llvm::SMDiagnostic& diagnostic, void* to) { static_cast<Diagnostics*>(to)->add(diagnostic); },
      &diagnostics);
  llvm::MCContext context(triple(), tables.syntax.get(), tables.registers.get(), tables.subtarget.get(),
                          &sources, &tables.options);
  context.setDiagnosticHandler(
      [&](const llvm::SMDiagnostic& diagnostic, auto&&...) { diagnostics.add(diagnostic); });
  const std::unique_ptr<llvm::MCObjectFileInfo> file_info(target().createMCObjectFileInfo(context, true));
  context.setObjectFileInfo(file_info.get());

  ObjectStream object(name);
  std::unique_ptr<llvm::MCStreamer> streamer;
  std::unique_ptr<llvm::MCAsmParser> parser;
  int serial = 0;
  const auto mark_line = [&](const llvm::MCInst& instruction) {
    const llvm::SMLoc place = instruction.getLoc();
    if (!place.isValid()) return;
    const bool in_macro = sources.FindBufferContainingLoc(place) != 1;
    if (in_macro) parser->Note(place, "");
    const int line = in_macro ? diagnostics.noted_line : static_cast<int>(sources.FindLineNumber(place, 1));
    streamer->emitLabel(context.getOrCreateSymbol(fmt::format("{}{}.{}", kLineSymbolPrefix, line, serial++)));
  };
  std::unique_ptr<llvm::MCAsmBackend> backend(
      target().createMCAsmBackend(*tables.subtarget, *tables.registers, tables.options));
  std::unique_ptr<llvm::MCObjectWriter> writer = backend->createObjectWriter(object);
  streamer.reset(target().createMCObjectStreamer(
      triple(), context, std::move(backend), std::move(writer),
      std::make_unique<ObservedEmitter>(target().createMCCodeEmitter(*tables.instructions, context),
                                        mark_line),
      *tables.subtarget));
  parser.reset(llvm::createMCAsmParser(sources, context, *streamer, *tables.syntax));
  const std::unique_ptr<llvm::MCTargetAsmParser> target_parser(
      target().createMCAsmParser(*tables.subtarget, *parser, *tables.instructions, tables.options));
  parser->setTargetParser(*target_parser);
  if (parser->Run(false) || context.hadError())
    throw InputError("{}:{}: {}", name, diagnostics.error_line, diagnostics.first_error);
  if (id.is_strict)
    object.bytes.at(offsetof(llvm::ELF::Elf64_Ehdr, e_flags)) = static_cast<char>(id.gpu->strict_elf_machine);
  return std::move(object.bytes);
}

bool marks_line(std::string_view symbol) { return symbol.starts_with(kLineSymbolPrefix); }

int line_in(const CodeObject& object, u64 offset) {
  for (const Symbol& symbol : std::ranges::equal_range(object.symbols, offset, {}, &Symbol::offset)) {
    if (!marks_line(symbol.name)) continue;
    const std::string_view numbers = std::string_view(symbol.name).substr(kLineSymbolPrefix.size());
    return number_in<int>(numbers.substr(0, numbers.find('.'))).value_or(0);
  }
  return 0;
}

struct Disassembler::Parts {
  explicit Parts(const Gpu& gpu)
      : gpu(gpu),
        tables(gpu.name, decoder_features(gpu)),
        context(triple(), &ample, tables.registers.get(), tables.subtarget.get()),
        decoder(target().createMCDisassembler(*tables.subtarget, context)),
        printer(target().createMCInstPrinter(triple(), 0, *tables.syntax, *tables.instructions,
                                             *tables.registers)) {}

  const Gpu& gpu;
  Tables tables;
  AmpleSyntax ample;
  llvm::MCContext context;
  std::unique_ptr<llvm::MCDisassembler> decoder;
  std::unique_ptr<llvm::MCInstPrinter> printer;
};

Disassembler::Disassembler(const Gpu& gpu) : parts_(std::make_unique<Parts>(gpu)) {}
Disassembler::~Disassembler() = default;

std::size_t Disassembler::decode(std::string_view code, std::string& text) {
  std::array<u32, AmpleSyntax::kBytes / 4> words = {};
  const std::size_t available = code.copy(reinterpret_cast<char*>(words.data()), sizeof words);
  fill_ignored_fields(parts_->gpu, words.data());
  if (selects_reserved_part(words[0], words[1]) || names_barrier_by_literal(parts_->gpu, words[0])) return 0;
  llvm::MCInst instruction;
  u64 size = 0;
  const llvm::ArrayRef bytes(reinterpret_cast<const u8*>(words.data()), sizeof words);
  if (parts_->decoder->getInstruction(instruction, size, bytes, 0, llvm::nulls()) !=
          llvm::MCDisassembler::Success ||
      size > available || !std::ranges::all_of(instruction, &llvm::MCOperand::isValid)) {
    return 0;
  }
  // LLVM decodes a literal behind an 8-byte instruction even where the hardware takes none.
  if (!parts_->gpu.vop3_literals && size % 8 == 4 && size > 4) return 0;
  std::string printed;
  llvm::raw_string_ostream stream(printed);
  parts_->printer->printInst(&instruction, 0, "", *parts_->tables.subtarget, stream);
  text = llvm::StringRef(printed).trim();
  return size;
}

}  // namespace heddle::emulator
