#pragma once

#include <span>

#include "result/result.h"

namespace rdmascope::app {

constexpr int kExitFailed = 1;
constexpr int kExitUsage = 2;
constexpr int kExitUnsupported = 3;

int exit_code_of(const Fault& fault);
/// The gravest of them: a signal, then a wrong command line, a failure, something unsupported.
/// In a survey the last counts only when nothing was measured.
int exit_code_of(std::span<const result::Result> results, bool is_survey = false);

}  // namespace rdmascope::app
