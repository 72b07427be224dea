// heddle tune: finds the best solution for each size of a config or of a list of shapes.

#include "cli/tune_command.h"
#include "support/text.h"

namespace heddle::cli {
namespace {

class Tune final : public TuneCommand {
 public:
  std::vector<Option> options() override {
    std::vector<Option> all = {
        {"CONFIG", &file_,
         "A TensileLite benchmark config, or a list of sizes: a CSV with m, n and k, or a hipBLASLt, AITER "
         "or TunableOp log"},
        {"-o,--output", &folder_,
         "The folder for the results; a run that was stopped goes on from what is there", true},
        {"--size", &sizes_,
         "MxNxK or MxNxKxBATCH, instead of a config's sizes or beside a list's; repeatable"},
        {"--dtype", &product_.dtype, "For a list: the inputs' type (default bf16)"},
        {"--out-dtype", &product_.out_dtype, "For a list: the output's type"},
        {"--transpose", &product_.transposes, "For a list: TN (the default), NN, NT or TT"},
        {"--row-major", &is_row_major_, "For a list: m and n are PyTorch's"},
        {"--shard", &shard_, "I/N: tune only every Nth size, from size I on; I counts from 0"},
        {"--merge", &options_.only_merges, "Tune nothing: write the outputs from what the shards left"},
        {"--partial", &options_.may_lack_sizes, "With --merge: write the outputs even if sizes are missing"},
        {"--from", &other_folders_, "Also use the sizes that this other output folder has; repeatable"},
    };
    std::ranges::move(tuning_options(), std::back_inserter(all));
    if (against_) std::ranges::move(against_->options(), std::back_inserter(all));
    return all;
  }

  Status run(Json& json, std::string& text) override {
    options_.folder = folder_;
    if (!shard_.empty()) read_shard();
    if (options_.only_merges && (options_.is_fresh || !shard_.empty()))
      throw InputError("--merge goes with neither --shard nor --restart");
    if (options_.may_lack_sizes && !options_.only_merges) throw InputError("--partial goes with --merge");
    for (const std::string& folder : other_folders_) {
      if (!std::filesystem::is_directory(folder))
        throw InputError("{}: --from needs a folder that heddle tune wrote", folder);
      options_.other_folders.emplace_back(folder);
    }
    return tune({options_.folder, options_.folder / "logic"}, json, text);
  }

 private:
  void read_shard() {
    const std::size_t slash = std::min(shard_.find('/'), shard_.size() - 1);
    options_.shard = number_in<int>(shard_.substr(0, slash)).value_or(-1);
    options_.shards = number_in<int>(shard_.substr(slash + 1));
    if (options_.shard < 0 || options_.shard >= options_.shards.value_or(0))
      throw InputError("--shard takes I/N with I from 0 to N - 1, such as 0/8, not '{}'", excerpt(shard_));
  }

  std::string folder_;
  std::string shard_;
  std::vector<std::string> other_folders_;
};

const Registered<Tune> tune_command("tune", "Find the best solution for each size, and write logic files");

}  // namespace
}  // namespace heddle::cli
