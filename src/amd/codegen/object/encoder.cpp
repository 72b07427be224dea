// LLVM's text parser is far too slow to run on every instruction. So each form of an instruction is parsed
// once, with sentinel operands. The MCInst fields in which the sentinels turn up are then patched with the
// operands of every later instruction of that form.
#include "amd/codegen/object/encoder.h"

#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCCodeEmitter.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCObjectFileInfo.h>
#include <llvm/MC/MCParser/MCAsmParser.h>
#include <llvm/MC/MCParser/MCTargetAsmParser.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCStreamer.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>

#include <cstring>
#include <map>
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
constexpr int kOffsetField = -1;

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

struct Form {
  llvm::MCInst inst;
  std::vector<std::pair<unsigned, int>> patches;  // an MCInst operand, and the IR operand or kOffsetField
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
  }

  void encode(const Instruction& instruction, std::string& out) {
    Form& form = form_of(instruction);
    for (const auto& [field, source] : form.patches) {
      form.inst.getOperand(field) =
          value_of(source == kOffsetField ? instruction.offset : instruction.operand[source]);
    }
    llvm::SmallVector<char, 16> bytes;
    llvm::SmallVector<llvm::MCFixup, 1> fixups;
    emitter_->encodeInstruction(form.inst, bytes, fixups, *subtarget_);
    out.append(bytes.data(), bytes.size());
  }

 private:
  static int key_of(File file, int first, int count) {
    return (static_cast<int>(file) << 16) | (count << 8) | first;
  }

  // LLVM names a tuple by its members: VGPR4_VGPR5.
  void index_registers() {
    constexpr std::array<std::pair<llvm::StringLiteral, File>, 4> kPrefixes = {
        {{"SGPR", File::scalar}, {"VGPR", File::vector}, {"AGPR", File::accumulator}, {"TTMP", File::trap}}};
    for (unsigned id = 1; id < registers_->getNumRegs(); ++id) {
      llvm::StringRef name = registers_->getName(id);
      for (const auto& [prefix, file] : kPrefixes) {
        unsigned first = 0;
        if (!name.consume_front(prefix) || name.consumeInteger(10, first) || first >= kRegistersPerBank)
          continue;
        // LLVM defines the trap registers once for each generation. Every target uses the latest set.
        const bool plain =
            file == File::trap ? name == "_gfx9plus" : name.empty() || name.drop_front().starts_with(prefix);
        if (plain) by_place_[key_of(file, first, file == File::trap ? 1 : 1 + name.count('_'))] = id;
      }
    }
  }

  llvm::MCOperand value_of(const Operand& operand) const {
    const Reg& reg = operand.reg;
    if (operand.is_constant()) return llvm::MCOperand::createImm(operand.value);
    return llvm::MCOperand::createReg(
        by_place_.at(key_of(reg.file, reg.first % kRegistersPerBank, reg.count)));
  }

  Form& form_of(const Instruction& instruction) {
    Instruction probe{.op = instruction.op,
                      .operand = instruction.operand,
                      .operand_count = instruction.operand_count,
                      .offset = instruction.offset != 0 ? kSentinelOffset : 0,
                      .modifiers = instruction.modifiers,
                      .matrix = instruction.matrix};
    key_.clear();
    const auto add = [this](const auto& value) {
      key_.append(reinterpret_cast<const char*>(&value), sizeof value);
    };
    for (int i = 0; i < probe.operand_count; ++i) {
      Operand& operand = probe.operand[i];
      if (is_patched(probe, operand) && operand.is_constant()) {
        operand.value = i + (operand.is_literal() ? kSentinelLiteral : kSentinelInline);
      } else if (is_patched(probe, operand)) {
        operand.reg.first = static_cast<std::int16_t>(i * (operand.reg.per_lane()           ? 32
                                                           : operand.reg.file == File::trap ? 1
                                                                                            : 16));
      }
      add(key_of(operand.reg.file, operand.reg.first, operand.reg.count));
      add(operand.value);
    }
    add(reinterpret_cast<std::uintptr_t>(probe.op));
    add(probe.offset);
    add(probe.modifiers);
    if (probe.matrix != nullptr) {
      add(probe.matrix->inputs);
      add(probe.matrix->scale_types);
      key_ += probe.matrix->mnemonic;
    }
    const auto found = forms_.find(key_);
    return found != forms_.end() ? found->second : forms_[key_] = learn(probe);
  }

  Form learn(const Instruction& probe) {
    std::string text;
    print(text, target_, probe);
    Form form{parse(text), {}};
    for (int source = probe.offset != 0 ? kOffsetField : 0; source < probe.operand_count; ++source) {
      if (source != kOffsetField && !is_patched(probe, probe.operand[source])) continue;
      const llvm::MCOperand sentinel =
          value_of(source == kOffsetField ? probe.offset : probe.operand[source]);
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
    return form;
  }

  llvm::MCInst parse(const std::string& text) {
    llvm::SourceMgr sources;
    sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(text), llvm::SMLoc());
    std::string message;
    sources.setDiagHandler([](const llvm::SMDiagnostic& problem,
                              void* out) { *static_cast<std::string*>(out) = problem.getMessage(); },
                           &message);
    LastInstruction streamer(context_);
    const std::unique_ptr<llvm::MCAsmParser> parser(
        llvm::createMCAsmParser(sources, context_, streamer, *assembly_));
    const std::unique_ptr<llvm::MCTargetAsmParser> target_parser(
        amdgpu(triple_).createMCAsmParser(*subtarget_, *parser, *instructions_, options_));
    parser->setTargetParser(*target_parser);
    if (parser->Run(false, true))
      throw InternalError("LLVM refuses `{}` for {}: {}", text, name(target_.arch), message);
    return streamer.inst;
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
  std::unordered_map<int, unsigned> by_place_;
  std::unordered_map<std::string, Form> forms_;
  std::string key_;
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
