#pragma once

#include "options/command.h"

// The stand-ins: an old tool's flags, output and wire, over this program's engines.
namespace rdmascope::compat {

Command cmtime_command();
/// The tool goes by two names, ucmatose and cmatose.
Command ucmatose_command(std::string name);
Command resource_lat_command();
/// ib_write_bw and its seven siblings.
std::vector<Command> perftest_commands();

}  // namespace rdmascope::compat
