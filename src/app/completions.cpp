#include <fmt/format.h>

#include "app/help.h"

namespace rdmascope::app {
namespace {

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

}  // namespace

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

}  // namespace rdmascope::app
