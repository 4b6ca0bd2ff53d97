#pragma once

#include "options/command.h"

namespace rdmascope::app {

constexpr std::string_view kTagline =
    "measures what RDMA costs, from opening the device to the last byte";

std::string program_help();
std::string command_help(const Command& command);
/// "rdmascope connect [OPTIONS] [PEER]"
std::string usage_line(const Command& command);
/// "-c, --connections N"
std::string option_synopsis(const options::Option& option);
/// Its help, with its default and whether it sweeps.
std::string option_explanation(const options::Option& option);

std::string bash_completions(const std::vector<Command>& commands);
std::string zsh_completions(const std::vector<Command>& commands);

}  // namespace rdmascope::app
