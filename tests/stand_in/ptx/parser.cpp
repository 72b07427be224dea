// Reads a module's text.
#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>
#include <map>
#include <unordered_map>

#include "opcode.h"
#include "program.h"
#include "support/math.h"

namespace heddle::stand_in::ptx {

class Parser {
 public:
  explicit Parser(Module& module) : module_(module), rest_(module.text_) { next(); }

  void parse() {
    try {
      while (!token_.empty()) module_statement();
    } catch (const Fault& fault) {
      throw Fault("PTX line {}: {}", line_, fault.what());
    }
  }

 private:
  // Returns the current token, and finds the one after it.
  std::string_view next() {
    line_ = next_line_;
    while (!rest_.empty()) {
      if (rest_.starts_with("//")) {
        rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
      } else if (std::isspace(rest_.front()) != 0) {
        next_line_ += rest_.front() == '\n';
        rest_.remove_prefix(1);
      } else {
        break;
      }
    }
    std::size_t length = 0;
    for (; length < rest_.size(); ++length) {
      const char c = rest_[length];
      if (c == ':' && rest_.substr(length).starts_with("::")) {
        ++length;
      } else if (std::isalnum(c) == 0 && c != '_' && c != '.' && c != '%' && c != '$') {
        break;
      }
    }
    const std::string_view found = rest_.substr(0, std::max<std::size_t>(length, 1));
    rest_.remove_prefix(found.size());
    return std::exchange(token_, found);
  }

  bool take(std::string_view token) {
    if (token_.empty()) throw Fault("the text ends early");
    return token_ == token && !next().empty();
  }
  void expect(std::string_view token) {
    if (!take(token)) throw Fault("expected {} but found {}", token, token_);
  }

  Word number() {
    const bool is_negative = take("-");
    std::string_view digits = next();
    if (digits.ends_with('U')) digits.remove_suffix(1);
    const bool is_hex = digits.size() > 2 && std::string_view("xXfFdD").find(digits[1]) != std::string::npos;
    const char* const end = digits.data() + digits.size();
    Word value = 0;
    if (std::from_chars(digits.data() + (is_hex ? 2 : 0), end, value, is_hex ? 16 : 10).ptr != end)
      throw Fault("{} is not a number that the interpreter reads", digits);
    return is_negative ? -value : value;
  }

  Variable variable(Variable::Space space) {
    Variable found{space};
    if (take(".align")) found.alignment = number();
    found.bytes = type_named(next().substr(1)).bytes();
    found.alignment = std::max(found.alignment, found.bytes);
    found.name = next();
    if (take("[")) {
      found.bytes *= token_ == "]" ? 0 : number();
      expect("]");
    }
    return found;
  }

  void module_statement() {
    const std::string_view directive = next();
    if (directive == ".version" || directive == ".target" || directive == ".address_size") {
      next();
    } else if (directive == ".shared") {
      variables_.push_back(variable(Variable::Space::shared));
    } else if (directive == ".global") {
      Variable& global = variables_.emplace_back(variable(Variable::Space::global));
      const auto& memory = module_.globals_.emplace_back(global.bytes + global.alignment);
      global.place = round_up(std::bit_cast<Word>(memory.data()), global.alignment);
    } else if (directive == ".entry") {
      entry();
    } else if (directive != ".visible" && directive != ".extern" && directive != ";") {
      throw Fault("unknown directive {}", directive);
    }
  }

  void entry() {
    kernel_ = &module_.kernels_.emplace_back(Kernel{.name = next(), .variables = variables_});
    declared_ = {};
    registers_ = {};
    labels_ = {};
    expect("(");
    while (!take(")")) {
      expect(".param");
      kernel_->variables.push_back(variable(Variable::Space::parameter));
      take(",");
    }
    while (!take("{")) {
      const std::string_view directive = next();
      if (directive == ".explicitcluster") continue;
      if (directive == ".reqnctapercluster") {
        auto& cluster = kernel_->cluster.emplace(std::array{1U, 1U, 1U});
        for (int axis = 0; axis == 0 || take(","); ++axis) cluster.at(axis) = number();
        continue;
      }
      const bool is_threads = directive == ".maxntid" || directive == ".reqntid";
      if (!is_threads && directive != ".minnctapersm" && directive != ".maxnreg")
        throw Fault("unknown directive {}", directive);
      Word product = number();
      while (take(",")) product *= number();
      if (is_threads) kernel_->most_threads = product;
    }
    body();
    for (Instruction& instruction : kernel_->instructions) {
      for (Operand& operand : instruction.operands) resolve_label(operand, instruction.line);
    }
    place_variables();
  }

  void body() {
    for (int depth = 1; depth > 0;) {
      if (token_ == "{" || token_ == "}") {
        depth += next() == "{" ? 1 : -1;
      } else if (take(".reg")) {
        const std::string_view type = next();
        do {
          declared_[next()] = type;
          if (take("<")) number(), expect(">");
        } while (take(","));
      } else if (take(".shared")) {
        kernel_->variables.push_back(variable(Variable::Space::shared));
      } else if (take(".pragma")) {
        while (!take(";")) next();
      } else if (!take(";")) {
        statement();
      }
    }
  }

  void statement() {
    const char* const begin = token_.data();
    Instruction instruction;
    if (take("@")) instruction.guard = operand();
    opcode_ = next();
    instruction.line = line_;
    if (take(":")) {
      Operand& label = labels_[opcode_];
      label.offset = std::ssize(kernel_->instructions);
      if (take(".branchtargets")) label.parts = operands();
      return;
    }
    const auto [action, is_new] = module_.actions_.try_emplace(opcode_);
    if (is_new) action->second = decode_opcode(opcode_);
    instruction.action = &action->second;
    if (token_ != ";") instruction.operands = operands();
    instruction.text = {begin, token_.data()};
    expect(";");
    kernel_->instructions.push_back(std::move(instruction));
  }

  std::vector<Operand> operands() {
    std::vector<Operand> list;
    do {
      list.push_back(operand());
      if (take("|")) list.back() = {.parts = {list.back(), operand()}};
    } while (take(","));
    return list;
  }

  Operand operand() {
    Operand found;
    if (take("{")) {
      found.parts = operands();
      expect("}");
    } else if (take("[")) {
      found = operand();
      if (take("+")) found.offset = number();
      if (take(",")) found.parts = operand().parts;
      expect("]");
    } else if (token_ == "-" || std::isdigit(token_.front()) != 0) {
      const bool widens = token_.starts_with("0f") && opcode_.ends_with(".f64");
      Word value = number();
      if (widens) value = std::bit_cast<Word, double>(std::bit_cast<float, std::uint32_t>(value));
      Lanes& constant = module_.constants_[value];
      constant.fill(value);
      found.constant = &constant;
    } else if (!take("_")) {
      found.is_negated = take("!");
      const std::string_view name = next();
      found.reg = register_named(name);
      found.is_predicate = declared_type(name) == ".pred";
      if (found.reg < 0) found.label = name;
    }
    return found;
  }

  [[nodiscard]] std::string_view declared_type(std::string_view name) const {
    auto found = declared_.find(name.substr(0, name.find_last_not_of("0123456789") + 1));
    if (found == declared_.end()) found = declared_.find(name);
    return found != declared_.end() ? found->second : "";
  }

  // -1 for a label.
  int register_named(std::string_view name) {
    if (const auto known = registers_.find(name); known != registers_.end()) return known->second;
    if (declared_type(name).empty()) {
      if (!name.starts_with('%') && std::ranges::count(kernel_->variables, name, &Variable::name) == 0)
        return -1;
      kernel_->presets.emplace_back(name, kernel_->registers);
    }
    return registers_[name] = kernel_->registers++;
  }

  void resolve_label(Operand& operand, int line) {
    if (operand.label.empty()) return;
    line_ = line;
    if (!labels_.contains(operand.label)) throw Fault("{} is not declared", operand.label);
    operand = labels_[operand.label];
    for (Operand& part : operand.parts) resolve_label(part, line);
  }

  // Dynamic shared memory follows the static.
  void place_variables() {
    for (const bool is_dynamic : {false, true}) {
      for (Variable& one : kernel_->variables) {
        if (one.space == Variable::Space::global || (one.bytes == 0) != is_dynamic) continue;
        std::size_t& used =
            one.space == Variable::Space::shared ? kernel_->static_shared_bytes : kernel_->parameter_bytes;
        one.place = round_up(used, one.alignment);
        used = one.place + one.bytes;
      }
    }
  }

  Module& module_;
  std::string_view rest_;
  std::string_view token_;
  int line_ = 1;  // of the token that was last taken
  int next_line_ = 1;
  std::vector<Variable> variables_;  // outside the kernels

  Kernel* kernel_ = nullptr;
  std::string_view opcode_;
  std::map<std::string_view, std::string_view> declared_;  // the type of each register, or of each range
  std::unordered_map<std::string_view, int> registers_;
  std::unordered_map<std::string_view, Operand> labels_;
};

Module::Module(std::string text) : text_(std::move(text)) { Parser(*this).parse(); }

const Kernel& Module::kernel(std::string_view name) const {
  const auto found = std::ranges::find(kernels_, name, &Kernel::name);
  if (found == kernels_.end()) throw Fault("the module has no kernel {}", name);
  return *found;
}

}  // namespace heddle::stand_in::ptx
