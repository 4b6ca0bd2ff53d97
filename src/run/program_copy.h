#pragma once

#include <string>
#include <string_view>

#include "base/deadline.h"

// How --copy-program brings this program to a host that lacks it. A shell runs there first, and
// talks over the launcher's standard streams before the server gets them:
//
//     out: rdmascope-lacking     only if it does
//     in:  the program's bytes   likewise
//     out: rdmascope-ready
namespace rdmascope {

constexpr std::string_view kLackingMarker = "rdmascope-lacking";
constexpr std::string_view kReadyMarker = "rdmascope-ready";

/// The file of this running program. Throws.
std::string read_own_program();

/// One line for sh, which takes the program's usual path as $1. It starts the server from there or
/// from a copy of `size` bytes, which it removes afterwards.
std::string receiving_script(size_t size, Duration longest_copy);

}  // namespace rdmascope
