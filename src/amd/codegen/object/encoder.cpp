// LLVM's text parser is far too slow to run on every instruction. So each form of an instruction is parsed
// once, with sentinel operands. The MCInst fields in which the sentinels turn up can then be patched with the
// operands of any instruction of that form. Most need not even that: a register's number, an offset or a
// small constant is a field of the encoding, so a few trials show what each adds to the bits.
#include "amd/codegen/object/encoder.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCCodeEmitter.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCObjectFileInfo.h>
#include <llvm/MC/MCParser/AsmLexer.h>
#include <llvm/MC/MCParser/MCAsmParser.h>
#include <llvm/MC/MCParser/MCTargetAsmParser.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCStreamer.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>
#include <unordered_map>

#include "amd/codegen/ir/print.h"
#include "support/error.h"
#include "support/math.h"
#include "support/per_thread.h"

namespace heddle::amd {
namespace {

constexpr int kSentinelInline = 41;
constexpr int kSentinelLiteral = 0x1230;
constexpr int kSentinelOffset = 0x2a8;
constexpr int kOffsetValue = Instruction::kMaxOperands;
constexpr int kLargestInline = 64;
constexpr int kWidestTuple = 32;
constexpr int kTrialValue = 4;  // every tuple of registers may start there

// By operand, its first register or its constant; and then the offset.
using Values = std::array<int, kOffsetValue + 1>;
// No instruction that Heddle emits is longer.
using Bits = unsigned __int128;

const llvm::Target& amdgpu(const llvm::Triple& triple) {
  static const llvm::Target* const target = [&] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmParser();
    std::string error;
    return llvm::TargetRegistry::lookupTarget(triple, error);
  }();
  return *target;
}

class LastInstruction : public llvm::MCStreamer {
 public:
  explicit LastInstruction(llvm::MCContext& context) : MCStreamer(context) {}
  void emitInstruction(const llvm::MCInst& parsed, const llvm::MCSubtargetInfo& /*subtarget*/) override {
    inst = parsed;
  }
  bool emitSymbolAttribute(llvm::MCSymbol* /*symbol*/, llvm::MCSymbolAttr /*attribute*/) override {
    return true;
  }
  void emitCommonSymbol(llvm::MCSymbol* /*symbol*/, std::uint64_t /*size*/,
                        llvm::Align /*alignment*/) override {}

  llvm::MCInst inst;
};

// Special registers and the constants of kVerbatim instructions are part of the form; the rest is patched.
bool is_patched(const Instruction& instruction, const Operand& operand) {
  return operand.is_constant() ? !instruction.op->has(kVerbatim) : operand.reg.file != File::special;
}

Values values_of(const Instruction& instruction) {
  Values values = {};
  for (int i = 0; i < instruction.operand_count; ++i) {
    const Operand& operand = instruction.operand[i];
    if (is_patched(instruction, operand))
      values[i] = operand.is_constant() ? operand.value : operand.reg.first % kRegistersPerBank;
  }
  values[kOffsetValue] = instruction.offset;
  return values;
}

// The instruction of the same form whose values all differ.
Instruction with_sentinels(Instruction probe) {
  if (probe.offset != 0) probe.offset = kSentinelOffset;
  for (int i = 0; i < probe.operand_count; ++i) {
    Operand& operand = probe.operand[i];
    if (!is_patched(probe, operand)) continue;
    if (operand.is_constant()) {
      operand.value = i + (operand.is_literal() ? kSentinelLiteral : kSentinelInline);
    } else {
      const int stride = operand.reg.per_lane() ? 32 : operand.reg.file == File::trap ? 1 : 16;
      operand.reg.first = static_cast<std::int16_t>(i * stride);
    }
  }
  return probe;
}

struct Encoding {
  Bits bits = 0;
  std::size_t bytes = 0;
  bool operator==(const Encoding&) const = default;
};

struct Form {
  llvm::MCInst inst;
  std::vector<std::pair<unsigned, int>> patches;  // an MCInst operand, and the index of its value
  Encoding of_zeros;
  std::array<Bits, kOffsetValue + 1> per_trial = {};  // what kTrialValue in each place adds to that

  [[nodiscard]] Encoding sum(const Values& values) const {
    Bits added = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (values[i] != 0) added += per_trial[i] * static_cast<unsigned>(values[i]);
    }
    return {of_zeros.bits + added / kTrialValue, of_zeros.bytes};
  }
};

// All that the instructions of one form share: the opcode, the rest of the mnemonic and the modifiers, and
// the kind of each operand.
using FormKey = std::array<std::uint64_t, 2 + Instruction::kMaxOperands>;

struct FormHash {
  std::size_t operator()(const FormKey& key) const noexcept {
    return std::accumulate(key.begin(), key.end(), std::size_t{0},
                           [](std::size_t hash, std::uint64_t part) { return (hash + part) * 1'000'003; });
  }
};

class Encoder {
 public:
  explicit Encoder(const Target& target)
      : target_(target),
        registers_(amdgpu(triple_).createMCRegInfo(triple_)),
        assembly_(amdgpu(triple_).createMCAsmInfo(*registers_, triple_, options_)),
        subtarget_(amdgpu(triple_).createMCSubtargetInfo(triple_, name(target.arch), "")),
        instructions_(amdgpu(triple_).createMCInstrInfo()),
        context_(triple_, assembly_.get(), registers_.get(), subtarget_.get()),
        object_(amdgpu(triple_).createMCObjectFileInfo(context_, true)),
        emitter_(amdgpu(triple_).createMCCodeEmitter(*instructions_, context_)) {
    context_.setObjectFileInfo(object_.get());
    index_registers();
    sources_.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(""), llvm::SMLoc());
    sources_.setDiagHandler([](const llvm::SMDiagnostic& problem,
                               void* out) { *static_cast<std::string*>(out) = problem.getMessage(); },
                            &message_);
    parser_.reset(llvm::createMCAsmParser(sources_, context_, streamer_, *assembly_));
    target_parser_.reset(amdgpu(triple_).createMCAsmParser(*subtarget_, *parser_, *instructions_, options_));
    parser_->setTargetParser(*target_parser_);
  }

  void encode(const Instruction& instruction, std::string& out) {
    Form& form = form_of(instruction);
    const Values values = values_of(instruction);
    const Encoding encoding =
        is_sum(instruction, values) ? form.sum(values) : patched(form, instruction, values);
    out.append(reinterpret_cast<const char*>(&encoding.bits), encoding.bytes);
  }

 private:
  static int key_of(File file, int first, int count) {
    return (static_cast<int>(file) * (kWidestTuple + 1) + count) * kRegistersPerBank + first;
  }

  // LLVM names a tuple by its members: VGPR4_VGPR5. Most of its names are long, and lie beyond the first
  // bank.
  void index_registers() {
    constexpr std::size_t kPrefixBytes = 4;
    constexpr std::array<std::pair<const char*, File>, 4> kPrefixes = {
        {{"VGPR", File::vector}, {"AGPR", File::accumulator}, {"SGPR", File::scalar}, {"TTMP", File::trap}}};
    for (unsigned id = 1; id < registers_->getNumRegs(); ++id) {
      const char* name = registers_->getName(id);
      const auto* found = std::ranges::find_if(
          kPrefixes, [&](const auto& each) { return std::strncmp(name, each.first, kPrefixBytes) == 0; });
      if (found == kPrefixes.end()) continue;
      const auto [prefix, file] = *found;
      int first = 0;
      for (name += kPrefixBytes; llvm::isDigit(*name); ++name) first = 10 * first + (*name - '0');
      if (first >= kRegistersPerBank) continue;
      const llvm::StringRef rest = name;
      // LLVM defines the trap registers once for each generation. Every target uses the latest set.
      const bool plain =
          file == File::trap ? rest == "_gfx9plus" : rest.empty() || rest.drop_front().starts_with(prefix);
      if (plain) by_place_.at(key_of(file, first, file == File::trap ? 1 : 1 + rest.count('_'))) = id;
    }
  }

  [[nodiscard]] bool exists(const Reg& reg, int first) const {
    return by_place_.at(key_of(reg.file, first, reg.count)) != 0;
  }

  // Which constants the hardware has inline depends on the operand's type, so LLVM must see all but the
  // plainest.
  [[nodiscard]] bool is_sum(const Instruction& instruction, const Values& values) const {
    for (int i = 0; i < instruction.operand_count; ++i) {
      const Operand& operand = instruction.operand[i];
      if (is_patched(instruction, operand) &&
          (operand.is_constant() ? values[i] < 0 || values[i] > kLargestInline
                                 : !exists(operand.reg, values[i])))
        return false;
    }
    return instruction.offset >= 0;
  }

  [[nodiscard]] llvm::MCOperand operand_of(const Instruction& instruction, int source, int value) const {
    if (source == kOffsetValue || instruction.operand[source].is_constant())
      return llvm::MCOperand::createImm(value);
    const Reg& reg = instruction.operand[source].reg;
    if (!exists(reg, value)) throw InternalError("no tuple of {} registers starts at {}", reg.count, value);
    return llvm::MCOperand::createReg(by_place_[key_of(reg.file, value, reg.count)]);
  }

  // LLVM's encoding of an instruction of that form, with those values.
  Encoding patched(Form& form, const Instruction& instruction, const Values& values) const {
    for (const auto& [field, source] : form.patches)
      form.inst.getOperand(field) = operand_of(instruction, source, values[source]);
    llvm::SmallVector<char, sizeof(Bits)> bytes;
    llvm::SmallVector<llvm::MCFixup, 1> fixups;
    emitter_->encodeInstruction(form.inst, bytes, fixups, *subtarget_);
    Encoding encoding{.bytes = bytes.size()};
    if (bytes.size() > sizeof(Bits))
      throw InternalError("{} has {} bytes", instruction.op->name, bytes.size());
    std::memcpy(&encoding.bits, bytes.data(), bytes.size());
    return encoding;
  }

  // From 1; a plan's own copy may be gone by the next kernel.
  std::uint64_t number_of(const MatrixInstruction& matrix) {
    const auto index = static_cast<std::size_t>(std::ranges::find(matrices_, matrix) - matrices_.begin());
    if (index == matrices_.size()) matrices_.push_back(matrix);
    return index + 1;
  }

  Form& form_of(const Instruction& instruction) {
    FormKey key = {reinterpret_cast<std::uintptr_t>(instruction.op)};
    static_assert(sizeof(Modifiers) <= 5);
    std::memcpy(&key[1], &instruction.modifiers, sizeof(Modifiers));
    if (instruction.offset != 0) key[1] |= std::uint64_t{1} << 40;
    if (instruction.matrix != nullptr) key[1] |= number_of(*instruction.matrix) << 41;
    for (int i = 0; i < instruction.operand_count; ++i) {
      const Operand& operand = instruction.operand[i];
      const bool is_fixed = !is_patched(instruction, operand);
      const std::uint32_t constant = is_fixed ? operand.value : operand.is_literal() ? 1 : 0;
      const std::uint64_t kind =
          key_of(operand.reg.file, is_fixed ? operand.reg.first : 0, operand.reg.count);
      key[2 + i] = (kind + 1) << 32 | constant;
    }
    const auto found = forms_.find(key);
    return found != forms_.end() ? found->second : forms_[key] = learn(with_sentinels(instruction));
  }

  Form learn(const Instruction& probe) {
    std::string text;
    print(text, target_, probe);
    Form form{parse(text)};
    const Values sentinels = values_of(probe);
    for (int source = 0; source <= kOffsetValue; ++source) {
      const bool varies = source == kOffsetValue
                              ? probe.offset != 0
                              : source < probe.operand_count && is_patched(probe, probe.operand[source]);
      if (!varies) continue;
      const llvm::MCOperand sentinel = operand_of(probe, source, sentinels[source]);
      const std::size_t before = form.patches.size();
      for (unsigned field = 0; field < form.inst.getNumOperands(); ++field) {
        const llvm::MCOperand& value = form.inst.getOperand(field);
        if (sentinel.isReg() ? value.isReg() && value.getReg() == sentinel.getReg()
                             : value.isImm() && value.getImm() == sentinel.getImm()) {
          form.patches.emplace_back(field, source);
        }
      }
      if (form.patches.size() == before)
        throw InternalError("LLVM has no field for operand {} of `{}`", source, text);
    }
    if (!is_sum(probe, sentinels)) return form;
    form.of_zeros = patched(form, probe, {});
    for (const auto& [field, source] : form.patches) {
      Values trial = {};
      trial[source] = kTrialValue;
      form.per_trial[source] = patched(form, probe, trial).bits - form.of_zeros.bits;
    }
    if (form.sum(sentinels) != patched(form, probe, sentinels))
      throw InternalError("the operands of `{}` are not plain fields of its encoding", text);
    return form;
  }

  llvm::MCInst parse(const std::string& text) {
    const unsigned buffer =
        sources_.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text), llvm::SMLoc());
    parser_->getLexer().setBuffer(sources_.getMemoryBuffer(buffer)->getBuffer());
    if (parser_->Run(false, true))
      throw InternalError("LLVM refuses `{}` for {}: {}", text, name(target_.arch), message_);
    return streamer_.inst;
  }

  const Target& target_;
  llvm::Triple triple_{"amdgcn-amd-amdhsa"};
  llvm::MCTargetOptions options_;
  std::unique_ptr<llvm::MCRegisterInfo> registers_;
  std::unique_ptr<llvm::MCAsmInfo> assembly_;
  std::unique_ptr<llvm::MCSubtargetInfo> subtarget_;
  std::unique_ptr<llvm::MCInstrInfo> instructions_;
  llvm::MCContext context_;
  std::unique_ptr<llvm::MCObjectFileInfo> object_;
  std::unique_ptr<llvm::MCCodeEmitter> emitter_;
  llvm::SourceMgr sources_;
  std::string message_;  // of the parser's latest error
  LastInstruction streamer_{context_};
  std::unique_ptr<llvm::MCAsmParser> parser_;
  std::unique_ptr<llvm::MCTargetAsmParser> target_parser_;
  std::vector<llvm::MCPhysReg> by_place_ = std::vector<llvm::MCPhysReg>(key_of(File::special, 0, 0));
  std::vector<MatrixInstruction> matrices_;
  std::unordered_map<FormKey, Form, FormHash> forms_;
};

}  // namespace

std::string encode(const Program& program) {
  auto& encoders = per_thread<std::map<Arch, Encoder>>();
  Encoder& encoder = encoders.try_emplace(program.target->arch, *program.target).first->second;

  std::string bytes;
  std::vector<std::int64_t> label_offsets(program.labels.size());
  std::vector<std::pair<std::int64_t, int>> jumps;  // where each ends, and its label
  for (const Instruction& item : program.code) {
    if (item.is(isa::label)) label_offsets[item.label()] = std::ssize(bytes);
    while (item.is(isa::align) && bytes.size() % (1U << item.operand[0].value) != 0) {
      encoder.encode(instruction(isa::s_nop, {0}), bytes);
    }
    if (!item.in(Unit::marker)) encoder.encode(item, bytes);
    if (item.jumps()) jumps.emplace_back(std::ssize(bytes), item.label());
  }
  // A branch holds its distance, in dwords, in its low 16 bits.
  for (const auto& [end, label] : jumps) {
    const std::int64_t distance = (label_offsets[label] - end) / 4;
    const auto field = static_cast<std::int16_t>(distance);
    if (field != distance) {
      reject_unsupported(
          "the kernel's {} bytes of code, which DepthU and MatrixInstruction's wave tiles set, are more than "
          "a branch can cross",
          bytes.size());
    }
    std::memcpy(&bytes[end - 4], &field, sizeof field);
  }
  return bytes;
}

}  // namespace heddle::amd
