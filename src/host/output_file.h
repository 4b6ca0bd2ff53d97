#pragma once

#include <string>
#include <string_view>

// A path of "-" is standard output.
namespace rdmascope::host {

/// Throws a usage error naming `option` if the file could not be written. Leaves nothing behind.
void check_writable(const std::string& path, std::string_view option);
/// Replaces the file whole, or throws and leaves it as it was.
void write_file(const std::string& path, std::string_view contents);

}  // namespace rdmascope::host
