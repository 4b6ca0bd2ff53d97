#pragma once

#include <string>

namespace rdmascope::host {

/// All of a file of up to 16 MiB. Throws a usage error with this remedy.
std::string read_file(const std::string& path, const std::string& remedy);

}  // namespace rdmascope::host
