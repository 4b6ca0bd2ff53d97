#include <fmt/format.h>

#include "app/command_list.h"
#include "app/help.h"
#include "base/text.h"
#include "base/version.h"
#include "host/files.h"

namespace rdmascope::app {
namespace {

constexpr std::string_view kManIntroduction = R"(.SH SYNOPSIS
.B rdmascope
.I COMMAND
.RI [ OPTIONS ]
.SH DESCRIPTION
Run
.B rdmascope serve
on one host and a benchmark on another. Only the client takes a benchmark's options.
.I PEER
is a name or an address, with an optional port: node7, 192.0.2.1:7480, [2001:db8::1]:7480.
Without one, a benchmark starts its own server on this host.
.PP
Sizes read 4096, 4K or 1G, in powers of 1024. Times read 500ms, 2s or 1m.
A list (1,2,4) or a doubling range (8..1M) gives one result for each point.
.SH COMMANDS
)";

constexpr std::string_view kManExitStatus = R"(.SH EXIT STATUS
.TP
0
Everything asked for was measured.
.TP
1
The run failed, or some operations did, or a comparison or an expectation was not met.
.TP
2
The command line or an input file is wrong.
.TP
3
This host or device cannot do what was asked.
.TP
130, 143
Interrupted; the results so far were written.
.SH SEE ALSO
.BR rdma (8),
.BR rdma_cm (7),
and the manual in
.IR share/doc/rdmascope .
)";

// One line of text, which no leading dot or quote can turn into a request.
std::string roff_line(std::string_view text) {
  std::string line = "\\&";
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with("µ")) {
      line += "\\[mc]";
      ++at;
    } else if (text[at] == '\'') {
      line += "\\[aq]";
    } else {
      if (text[at] == '-' || text[at] == '\\') line += '\\';
      line += text[at];
    }
  }
  return line + '\n';
}

std::string man_section(const Command& command) {
  std::string text =
      ".SS " + roff_line(usage_line(command)) + roff_line(command.summary) + ".PP\n.RS\n.EX\n";
  for (const std::string& line : split(command.example, '\n')) text += roff_line(line);
  text += ".EE\n.RE\n";
  for (const options::Option& option : command.options) {
    text += ".TP\n.B " + roff_line(option_synopsis(option)) + roff_line(option_explanation(option));
  }
  return text;
}

std::string man_page(const std::vector<Command>& commands) {
  std::string text =
      fmt::format(".TH RDMASCOPE 1 \"\" \"rdmascope {}\"\n.ad l\n.SH NAME\nrdmascope \\- {}\n{}",
                  kVersion, kTagline, kManIntroduction);
  for (const Command& command : commands) text += man_section(command);
  return text += kManExitStatus;
}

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
