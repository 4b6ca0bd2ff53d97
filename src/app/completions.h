#pragma once

#include "options/command.h"

namespace rdmascope::app {

std::string bash_completions(const std::vector<Command>& commands);
std::string zsh_completions(const std::vector<Command>& commands);

}  // namespace rdmascope::app
