#include "app/completions.h"

#include <fmt/format.h>

#include "benchmarks/list.h"
#include "run/benchmark.h"

namespace rdmascope::app {
namespace {

/// What may stand in one place on the command line.
struct Candidates {
  std::string words;  // as a shell would expand them
  bool files = false;
  bool hosts = false;
};

Candidates values_for(const options::Option& option) {
  if (option.name == "device") return {"$(ls /sys/class/infiniband 2>/dev/null)"};
  return {fmt::format("{}", fmt::join(option.choices, " ")), option.value_name == "FILE"};
}

Candidates operands_for(const Command& command) {
  for (const Benchmark* benchmark : benchmarks::all()) {
    if (benchmark->name != command.name || benchmark->operand.empty()) continue;
    return values_for(*options::find(benchmark->describe(), benchmark->operand));
  }
  const bool takes_peers = command.operands.find("PEER") != std::string::npos;
  return {.files = !takes_peers && !command.operands.empty(), .hosts = takes_peers};
}

std::string bash_offer(const Candidates& candidates) {
  if (candidates.files) return "compopt -o filenames 2>/dev/null; offer=(-f)";
  return candidates.hosts ? "offer=(-A hostname)"
                          : fmt::format("offer=(-W \"{}\")", candidates.words);
}

std::string zsh_action(const Candidates& candidates) {
  if (candidates.files) return "_files";
  if (candidates.hosts) return "_hosts";
  return candidates.words.empty() ? " " : "(" + candidates.words + ")";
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

}  // namespace

std::string bash_completions(const std::vector<Command>& commands) {
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    names += command.name + ' ';
    std::string flags = "--help";
    for (const options::Option& option : command.options) {
      flags += " --" + option.name;
      if (option.type == options::Type::flag) continue;
      cases += fmt::format("    '{} --{} '*) {} ;;\n", command.name, option.name,
                           bash_offer(values_for(option)));
    }
    cases += fmt::format("    '{0} '*' -'*) {1} ;;\n    '{0} '*) {2} ;;\n", command.name,
                         bash_offer({flags}), bash_offer(operands_for(command)));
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
          is_flag ? ""
                  : ":" + zsh_escaped(option.value_name) + ":" + zsh_action(values_for(option)));
    }
    if (!command.operands.empty())
      cases += " \\\n    '*: :" + zsh_action(operands_for(command)) + "'";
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

}  // namespace rdmascope::app
