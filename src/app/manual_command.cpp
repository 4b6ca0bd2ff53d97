#include <fmt/format.h>
#include <fmt/ranges.h>

#include "app/command_list.h"
#include "base/text.h"
#include "host/files.h"
#include "report/destinations.h"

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
The run failed, or some operations did, or it names a culprit,
or a comparison or an expectation was not met.
.TP
2
The command line or an input file is wrong.
.TP
3
This host or device cannot do what was asked.
.TP
125
Undecided: something looks wrong, or the figures are too few or too disturbed to judge.
.TP
129, 130, 143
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

std::string man_options(const Command& command) {
  std::string text;
  for (const options::Option& option : command.options) {
    text += ".TP\n.B " + roff_line(option_synopsis(option)) + roff_line(option_explanation(option));
  }
  return text;
}

// Siblings share their options, which the first of them lists.
std::string man_section(const Command& command, const Command& first_of_its_kind) {
  std::string text =
      ".SS " + roff_line(usage_line(command)) + roff_line(command.summary) + ".PP\n.RS\n.EX\n";
  for (const std::string& line : split(command.example, '\n')) text += roff_line(line);
  text += ".EE\n.RE\n";
  if (&command == &first_of_its_kind) return text + man_options(command);
  return text + ".PP\n" + roff_line("Its options are those of " + first_of_its_kind.name + ".");
}

std::string man_page(const std::vector<Command>& commands) {
  std::string text =
      fmt::format(".TH RDMASCOPE 1 \"\" \"rdmascope {}\"\n.ad l\n.SH NAME\nrdmascope \\- {}\n{}",
                  kVersion, kTagline, kManIntroduction);
  for (const Command& command : commands)
    text += man_section(command, *std::ranges::find(commands, man_options(command), man_options));
  return text += kManExitStatus;
}

using options::Refers;

/// As a shell would expand them.
std::string words_for(const options::Option& option) {
  if (option.refers_to == Refers::device) return "$(ls /sys/class/infiniband 2>/dev/null)";
  return fmt::format("{}", fmt::join(option.choices, " "));
}

std::string bash_offer(const options::Option& option) {
  if (option.refers_to == Refers::file) return "compopt -o filenames 2>/dev/null; offer=(-f)";
  if (option.refers_to == Refers::host) return "offer=(-A hostname)";
  return fmt::format("offer=(-W \"{}\")", words_for(option));
}

std::string zsh_action(const options::Option& option) {
  if (option.refers_to == Refers::file) return "_files";
  if (option.refers_to == Refers::host) return "_hosts";
  const std::string words = words_for(option);
  return words.empty() ? " " : "(" + words + ")";
}

// For inside single quotes, and between the brackets and colons of a specification.
std::string zsh_escaped(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '[' || letter == ']' || letter == ':') escaped += '\\';
    escaped += letter == '\'' ? "'\\''" : std::string(1, letter);
  }
  return escaped;
}

std::string bash_completions(const std::vector<Command>& commands) {
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    names += command.name + ' ';
    options::Option flags{.choices = {"--help"}};
    for (const options::Option& option : command.options) {
      flags.choices.push_back("--" + option.name);
      if (option.type == options::Type::flag) continue;
      cases +=
          fmt::format("    '{} --{} '*) {} ;;\n", command.name, option.name, bash_offer(option));
    }
    cases += fmt::format(
        "    '{0} '*' -'*) {1} ;;\n    '{0} '*) {2} ;;\n", command.name, bash_offer(flags),
        bash_offer(command.operands.empty() ? options::Option() : command.operand));
  }
  return fmt::format(R"(_rdmascope() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} offer=(-W "{}--help --version")
  ((COMP_CWORD == 1)) || case "${{COMP_WORDS[1]}} ${{COMP_WORDS[COMP_CWORD - 1]}} $word" in
{}  esac
  mapfile -t COMPREPLY < <(compgen "${{offer[@]}}" -- "$word")
}}
complete -F _rdmascope rdmascope
)",
                     names, cases);
}

std::string zsh_completions(const std::vector<Command>& commands) {
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    names += fmt::format("  '{}:{}'\n", command.name, zsh_escaped(command.summary));
    cases += fmt::format("  {}) _arguments '--help[show the options]'", command.name);
    for (const options::Option& option : command.options) {
      const bool is_flag = option.type == options::Type::flag;
      cases += fmt::format(
          " \\\n    '--{}{}[{}]{}'", option.name, is_flag ? "" : "=", zsh_escaped(option.help),
          is_flag ? "" : ":" + zsh_escaped(option.value_name) + ":" + zsh_action(option));
    }
    if (!command.operands.empty()) cases += " \\\n    '*: :" + zsh_action(command.operand) + "'";
    cases += " ;;\n";
  }
  return fmt::format(R"(#compdef rdmascope
local -a subcommands=(
{})
if ((CURRENT == 2)); then
  _describe command subcommands
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                     names, cases);
}

enum class ManualFormat { man, bash, zsh };

struct ManualOptions {
  ManualFormat format = ManualFormat::man;
  std::string output = "-";

  void describe(options::Table& table) {
    table.choice("format", format, {"man", "bash", "zsh"},
                 "the man page, or a shell's completions");
    table.text("output", "FILE", output, "the file to write");
  }
};

int write_manual(const Invocation& invocation) {
  const auto [format, output] = options::from_settings<ManualOptions>(invocation.settings);
  const auto render = format == ManualFormat::man    ? man_page
                      : format == ManualFormat::bash ? bash_completions
                                                     : zsh_completions;
  report::check_files({{"output", output, report::FileKind::manual}});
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
