#include <fmt/format.h>
#include <fmt/ranges.h>

#include "app/command_list.h"
#include "base/text.h"

namespace rdmascope::app {
namespace {

std::string help_entry(const std::string& term, const std::string& text, size_t column) {
  std::string entry = "  " + wrap(term, 2);
  const bool fits = display_width(entry) + 2 <= column;
  entry += fits ? std::string(column - display_width(entry), ' ') : '\n' + std::string(column, ' ');
  return entry + wrap(text, column) + '\n';
}

// Long lists of choices need somewhere to break.
std::string breakable(const std::string& value_name) {
  return value_name.size() < 60 ? value_name
                                : fmt::format("{}", fmt::join(split(value_name, '|'), " | "));
}

}  // namespace

std::string usage_line(const Command& command) {
  return std::string(
      trim(fmt::format("rdmascope {} [OPTIONS] {}", command.name, command.operands)));
}

std::string option_synopsis(const options::Option& option) {
  const std::string letter = option.short_name == 0 ? "" : fmt::format("-{}, ", option.short_name);
  return std::string(
      trim(fmt::format("{}--{} {}", letter, option.name, breakable(option.value_name))));
}

std::string option_explanation(const options::Option& option) {
  std::vector<std::string> notes;
  if (!option.value.is_null() && option.type != options::Type::flag) {
    notes.push_back("default " + option.format(option.value));
  }
  if (option.sweeps) notes.emplace_back("takes a list or range");
  if (option.repeats) notes.emplace_back("may be repeated");
  return notes.empty() ? option.help : fmt::format("{} ({})", option.help, fmt::join(notes, "; "));
}

std::string program_help() {
  std::string text = fmt::format("rdmascope {}.\n\nusage: rdmascope COMMAND [OPTIONS]\n", kTagline);
  for (const bool stand_ins : {false, true}) {
    text += stand_ins ? "\nin place of the old tools:\n" : "\ncommands:\n";
    for (const Command& command : all_commands()) {
      if (command.is_stand_in == stand_ins) text += help_entry(command.name, command.summary, 21);
    }
  }
  return text +
         "\nexample:\n  rdmascope serve            on one host\n  rdmascope connect node7    on "
         "another\n"
         "\nrdmascope COMMAND --help lists a command's options.\n";
}

std::string command_help(const Command& command) {
  std::string text =
      fmt::format("{}\n\nusage: {}\n\nexample:\n", wrap(command.name + ": " + command.summary, 0),
                  usage_line(command));
  for (const std::string& line : split(command.example, '\n')) text += "  " + line + '\n';
  text += "\noptions:\n";
  for (const options::Option& option : command.options) {
    text += help_entry(option_synopsis(option), option_explanation(option), 28);
  }
  return text + help_entry("-h, --help", "show this", 28);
}

}  // namespace rdmascope::app
