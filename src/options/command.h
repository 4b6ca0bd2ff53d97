#pragma once

#include <functional>

#include "base/stop.h"
#include "options/settings.h"

namespace rdmascope {

/// What the user asked of a command.
struct Invocation {
  options::Settings settings;
  std::vector<std::string> operands;
  std::vector<std::string> command_line;
  const Interrupt& interrupt;
};

/// A command, as the parser, the help, the man page and the completions know it.
struct Command {
  std::string name;
  std::string summary;
  std::string example;
  /// As the usage line shows them: "[PEER]", "OLD NEW", "RESULT...". That also sets their number.
  std::string operands;
  options::Description options;
  /// Gives the exit code, or throws.
  std::function<int(const Invocation&)> run;
  /// An old tool: the program becomes this command when it is started under its name.
  bool is_stand_in = false;
  /// What the operands are, for the completions.
  options::Option operand{.refers_to = options::Refers::file};
  /// For a command whose options and defaults depend on what else was given with --help.
  std::function<options::Description(const options::Settings&)> options_for_help;
  /// For an old tool with a syntax of its own: fills in the settings and the operands from the
  /// arguments. False if they ask for the help.
  std::function<bool(const Command&, std::vector<std::string>, Invocation&)> read_arguments;
  /// Its help writes --name=<VALUE>, which wrappers parse.
  bool spells_values_as_perftest = false;
};

}  // namespace rdmascope
