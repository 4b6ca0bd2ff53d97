#pragma once

#include <string>
#include <string_view>

// For writing, a path of "-" is standard output.
namespace rdmascope::host {

/// All of a file of up to 16 MiB. Throws a usage error with this remedy.
std::string read_file(const std::string& path, const std::string& remedy);

/// Throws a usage error naming `option` if the file could not be written. Leaves nothing behind.
void check_writable(const std::string& path, std::string_view option);
/// Replaces the file whole, or throws and leaves it as it was.
void write_file(const std::string& path, std::string_view contents);

}  // namespace rdmascope::host
