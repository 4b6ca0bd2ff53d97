#pragma once

#include <string>
#include <string_view>

#include "base/handle.h"
#include "base/units.h"

// For writing, a path of "-" is standard output.
namespace rdmascope::host {

/// All of a file. Throws a usage error with this remedy, also for one that is too large. `kind`,
/// such as "the host file ", goes before its name there.
std::string read_file(const std::string& path, const std::string& remedy,
                      uint64_t most_bytes = 16 * kMiB, const std::string& kind = "");

/// Throws a usage error naming `option` if the file could not be written. Leaves nothing behind.
void check_writable(const std::string& path, std::string_view option);
/// Replaces the file whole, or throws and leaves it as it was.
void write_file(const std::string& path, std::string_view contents);
/// Renames a plain file, and leaves an empty one of the same mode in its place.
void move_contents(const std::string& path, const std::string& new_path);
/// Whether it names a plain file, which write_file can write again and again.
bool is_replaced_whole(const std::string& path);

/// Writes to the end of a file or a stream that exists. It opens that at its first write, which on
/// a pipe waits for a reader.
class Appender {
 public:
  explicit Appender(std::string path) : path_(std::move(path)) {}
  void write(std::string_view contents);

 private:
  std::string path_;
  Descriptor file_;
};

/// Keeps a later descriptor from taking the number of a closed standard stream, and with it what is
/// printed there. Call it first of all.
void reserve_standard_streams();
/// Flushes standard output, and throws if anything that was printed there is lost. Printing itself
/// goes unchecked, so that a full disk or a reader that has left costs no result file.
void check_standard_output();

}  // namespace rdmascope::host
