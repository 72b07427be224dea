#include "amd/library/swap.h"

#include <fmt/ranges.h>

#include <array>
#include <map>
#include <set>

#include "support/error.h"
#include "support/files.h"
#include "support/outputs.h"

namespace heddle::amd {

namespace fs = std::filesystem;

namespace {

// One way in which a release's CMake starts a program of TensileLite's.
struct EntryPoint {
  std::string_view call;             // as CMake spells it
  std::string_view script;           // what Python then runs, under tensilelite/
  std::string_view command;          // Heddle's
  std::string_view subcommand = {};  // the first argument, if the script serves several programs
};

constexpr std::string_view kCreateLibrary = "TensileCreateLibrary";
constexpr auto kEntryPoints = std::to_array<EntryPoint>({
    {"/bin/TensileCreateLibrary", "Tensile/bin/TensileCreateLibrary", kCreateLibrary},
    {"-m Tensile.TensileCreateLibrary", "Tensile/TensileCreateLibrary/__main__.py", kCreateLibrary},
    {"-m Tensile.TensileCreateLibrary", "Tensile/TensileCreateLibrary.py", kCreateLibrary},
    {"-m tensilelite create-library", "tensilelite/__main__.py", kCreateLibrary, "create-library"},
    {"/bin/TensileLogic", "Tensile/bin/TensileLogic", "TensileLogic"},
    {"-m Tensile.TensileLogic", "Tensile/TensileLogic/__main__.py", "TensileLogic"},
    {"-m tensilelite logic", "tensilelite/__main__.py", "TensileLogic", "logic"},
});

constexpr std::string_view kHookBegins = "# Begin of the lines from `heddle swap`, which --undo removes.\n";
constexpr std::string_view kHookEnds = "# End of the lines from `heddle swap`.\n";

// A path need not be UTF-8, so the word is a literal of bytes.
std::string python_bytes(std::string_view word) {
  std::string literal = "b\"";
  for (const char c : word) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    literal += is_plain ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
  }
  return literal + '"';
}

std::string hook_for(const EntryPoint& entry, const SwapCommand& command) {
  std::vector<std::string> words = command.program;
  words.emplace_back(entry.command);
  words.insert(words.end(), command.flags.begin(), command.flags.end());
  if (entry.command == kCreateLibrary)
    words.insert(words.end(), command.build_flags.begin(), command.build_flags.end());
  for (std::string& word : words) word = python_bytes(word);
  const bool is_shared = !entry.subcommand.empty();
  return fmt::format(R"(if __name__ == "__main__"{}:
    heddle = [{}]
    try:
        os.execvp(heddle[0], heddle + sys.argv[{}:])
    except OSError as error:
        sys.exit("Cannot run %s: %s. Run `heddle swap` again." % (os.fsdecode(heddle[0]), error.strerror))
)",
                     is_shared ? fmt::format(" and sys.argv[1:2] == [\"{}\"]", entry.subcommand) : "",
                     fmt::join(words, ", "), is_shared ? 2 : 1);
}

// Python wants the interpreter's name, the encoding and imports from __future__ ahead of any other code.
std::size_t hook_place(const std::string& script) {
  std::size_t place = script.starts_with("\xef\xbb\xbf") ? 3 : 0;
  if (const std::size_t future = ("\n" + script).rfind("\nfrom __future__ "); future != std::string::npos)
    place = script.find('\n', future) + 1;
  while (script[place] == '#' && script.find('\n', place) != std::string::npos)
    place = script.find('\n', place) + 1;
  return place;
}

// Returns whether the script had the lines.
bool remove_hook(std::string& script, const fs::path& file) {
  const std::size_t begin = script.find(kHookBegins);
  const std::size_t end = script.find(kHookEnds);
  if (begin == end) return false;
  if (begin > end || end == std::string::npos) {
    throw InputError(
        "{}: one of the two comments around the lines from `heddle swap` is gone; restore the file",
        file.string());
  }
  script.erase(begin, end + kHookEnds.size() - begin);
  return true;
}

fs::path script_of(const SourceTree& tree, const EntryPoint& entry) {
  return tree.root() / "tensilelite" / entry.script;
}

// Gives each script its lines in `hooks`, in place of any earlier ones. Returns the scripts that had some.
std::vector<fs::path> replace_hooks(const SourceTree& tree, const std::map<fs::path, std::string>& hooks) {
  std::set<fs::path> files;
  for (const EntryPoint& entry : kEntryPoints) files.insert(script_of(tree, entry));
  Outputs outputs;
  std::vector<fs::path> hooked_before;
  for (const fs::path& file : files) {
    if (!is_regular_file(file)) continue;
    std::string script = read_file(file);
    const bool had_hook = remove_hook(script, file);
    if (had_hook) hooked_before.push_back(file);
    if (hooks.contains(file)) {
      script.insert(hook_place(script),
                    fmt::format("{}import os, sys\n{}{}", kHookBegins, hooks.at(file), kHookEnds));
    }
    if (had_hook || hooks.contains(file)) outputs.write(file, script);
  }
  outputs.commit();
  return hooked_before;
}

}  // namespace

std::vector<fs::path> swap_generator(const SourceTree& tree, const SwapCommand& command) {
  std::map<fs::path, std::string> hooks;
  std::set<std::string_view> library_calls;
  bool builds_library = false;
  for (const EntryPoint& entry : kEntryPoints) {
    if (entry.command == kCreateLibrary) library_calls.insert(entry.call);
    if (!tree.cmake_has(entry.call) || !is_regular_file(script_of(tree, entry))) continue;
    hooks[script_of(tree, entry)] += hook_for(entry, command);
    builds_library = builds_library || entry.command == kCreateLibrary;
  }
  if (!builds_library) {
    throw InputError(
        "{}: Heddle does not know how this tree's CMake starts TensileLite, and has changed nothing. It "
        "looks "
        "for one of `{}`, with its script under tensilelite",
        tree.root().string(), fmt::join(library_calls, "`, `"));
  }
  replace_hooks(tree, hooks);
  std::vector<fs::path> scripts;
  for (const auto& [script, hook] : hooks) scripts.push_back(script);
  return scripts;
}

std::vector<fs::path> restore_generator(const SourceTree& tree) { return replace_hooks(tree, {}); }

}  // namespace heddle::amd
