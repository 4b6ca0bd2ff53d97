#include "app/manual_command.h"

#include "app/command_list.h"
#include "app/completions.h"
#include "app/man_page.h"
#include "host/output_file.h"

namespace rdmascope::app {
namespace {

enum class ManualFormat { man, bash, zsh };

struct ManualOptions {
  ManualFormat format = ManualFormat::man;
  std::string output = "-";

  void describe(options::Table& table) {
    table.choice("format", format, {"man", "bash", "zsh"},
                 "the man page, or a shell's completions");
    table.text("output", "FILE", output, "where to write it");
  }
};

int write_manual(const Invocation& invocation) {
  const auto [format, output] = options::from_settings<ManualOptions>(invocation.settings);
  const auto render = format == ManualFormat::man    ? man_page
                      : format == ManualFormat::bash ? bash_completions
                                                     : zsh_completions;
  host::write_file(output, render(all_commands()));
  return 0;
}

}  // namespace

Command manual_command() {
  return {.name = "manual",
          .summary = "print the man page, or completions for bash or zsh",
          .example = "rdmascope manual | man -l -\nsource <(rdmascope manual --format bash)",
          .options = options::describe<ManualOptions>(),
          .run = write_manual};
}

}  // namespace rdmascope::app
