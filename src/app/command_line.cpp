#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>

#include "app/command_list.h"
#include "base/text.h"
#include "benchmarks/list.h"
#include "compat/common.h"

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

using Words = std::vector<std::string>;

const Command& command_named(const std::string& name) {
  Words names;
  for (const Command& command : all_commands()) {
    if (command.name == name) return command;
    names.push_back(command.name);
  }
  const auto meant = nearest(name, names);
  throw usage_error("there is no command '" + name + "'",
                    meant ? "did you mean " + *meant + "?" : "see rdmascope --help");
}

Error unknown_option(const Command& command, const std::string& word) {
  const std::string flag = word.substr(0, word.find('='));
  const size_t dashes = std::min(flag.find_first_not_of('-'), flag.size());
  const auto meant = nearest(flag.substr(dashes), options::names_in(command.options));
  return usage_error(
      fmt::format("{} has no option {}", command.name, flag),
      meant ? "did you mean --" + *meant + "?" : "see rdmascope " + command.name + " --help");
}

void check_operands(const Command& command, const Words& operands) {
  const Words wanted = command.operands.empty() ? Words() : split(command.operands, ' ');
  const auto required =
      std::ranges::count_if(wanted, [](const auto& name) { return name[0] != '['; });
  const std::string usage = "usage: " + usage_line(command);
  if (std::ssize(operands) < required) {
    throw usage_error(fmt::format("{} needs {}", command.name, command.operands), usage);
  }
  if (operands.size() > wanted.size() && command.operands.find("...") == std::string::npos) {
    throw usage_error(fmt::format("{} did not expect '{}'", command.name, operands[wanted.size()]),
                      usage);
  }
}

std::string help_for(Command command, const options::Settings& settings) {
  if (command.options_for_help) command.options = command.options_for_help(settings);
  return command_help(command);
}

// False if the user asked for help.
bool read_arguments(const Command& command, Words arguments, Invocation& invocation) {
  CLI::App parser;
  parser.allow_extras();
  // The parser's own flag may end the parsing before the options that choose the help are kept.
  bool wants_help = false;
  parser.set_help_flag();
  parser.add_flag("-h,--help", wants_help);
  for (const options::Option& option : command.options) {
    std::string names = "--" + option.name;
    if (option.short_name != 0) names += fmt::format(",-{}", option.short_name);
    const auto keep = [&](const std::string& text) { invocation.settings[option.name] = text; };
    if (option.type == options::Type::flag) {
      parser.add_flag_function(names,
                               [keep](int64_t times) { keep(times > 0 ? "true" : "false"); });
    } else if (option.repeats) {
      parser.add_option_function<std::string>(names, keep)->join();
    } else {
      parser.add_option_function<std::string>(names, keep)->take_last();
    }
  }
  try {
    std::ranges::reverse(arguments);
    parser.parse(arguments);
  } catch (const CLI::ParseError& error) {
    throw usage_error(error.what(), "see rdmascope " + command.name + " --help");
  }
  if (wants_help) return false;
  bool options_ended = false;
  for (const std::string& word : parser.remaining()) {
    if (word == "--" && !std::exchange(options_ended, true)) continue;
    if (!options_ended && word.size() > 1 && word[0] == '-') throw unknown_option(command, word);
    invocation.operands.push_back(word);
  }
  for (const auto& [name, text] : invocation.settings) {
    // The parser takes the next word as a value even when it is the next option.
    if (text.starts_with("--"))
      throw usage_error("--" + name + " needs a value", "give one before " + text);
  }
  return true;
}

int run(const Command& command, const Words& words, ptrdiff_t first_argument,
        const Interrupt& interrupt) {
  Invocation invocation{.command_line = words, .interrupt = interrupt};
  const auto read = command.read_arguments ? command.read_arguments : read_arguments;
  if (!read(command, Words(words.begin() + first_argument, words.end()), invocation)) {
    fmt::print("{}", help_for(command, invocation.settings));
    return 0;
  }
  check_operands(command, invocation.operands);
  return command.run(invocation);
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
    std::string synopsis = option_synopsis(option);
    if (command.spells_values_as_perftest && !option.value_name.empty())
      synopsis = fmt::format("{}=<{}>", synopsis.substr(0, synopsis.rfind(' ')), option.value_name);
    text += help_entry(synopsis, option_explanation(option), 28);
  }
  return text + help_entry("-h, --help", "show this", 28);
}

const std::vector<Command>& all_commands() {
  static const auto kAll = [] {
    std::vector<Command> all{serve_command()};
    for (const Benchmark* one : benchmarks::all()) all.push_back(benchmark_command(*one));
    all.insert(all.end(), {mesh_command(), run_command(), devices_command(), doctor_command(),
                           compare_command(), report_command(), manual_command(),
                           compat::cmtime::command(), compat::ucmatose::command("ucmatose"),
                           compat::ucmatose::command("cmatose"), compat::resource_lat_command()});
    std::ranges::move(compat::perftest_commands(), std::back_inserter(all));
    return all;
  }();
  return kAll;
}

int run_command_line(const Words& words, const Interrupt& interrupt) {
  const std::string program = words.empty() ? "" : std::filesystem::path(words[0]).filename();
  for (const Command& command : all_commands()) {
    if (command.is_stand_in && command.name == program) return run(command, words, 1, interrupt);
  }
  if (words.size() < 2) {
    fmt::print(stderr, "{}", program_help());
    throw usage_error("no command was given", "try: rdmascope connect");
  }
  if (words[1] == "--version" || words[1] == "version") {
    fmt::print("rdmascope {}\n", kVersion);
    return 0;
  }
  if (words[1] == "--help" || words[1] == "-h" || words[1] == "help") {
    fmt::print("{}", words.size() > 2 ? help_for(command_named(words[2]), {}) : program_help());
    return 0;
  }
  return run(command_named(words[1]), words, 2, interrupt);
}

}  // namespace rdmascope::app
