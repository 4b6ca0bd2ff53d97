#include "host/input_file.h"

#include <fcntl.h>

#include <array>

#include "base/error.h"
#include "base/handle.h"
#include "base/units.h"

namespace rdmascope::host {

std::string read_file(const std::string& path, const std::string& remedy) {
  const auto refusal = [&](const char* call) {
    const int error_number = errno;
    return usage_error(call_fault("could not read " + path, call, error_number).headline(), remedy);
  };
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw refusal("open");
  std::string text;
  std::array<char, 4096> block{};
  while (const ssize_t length = read(file.get(), block.data(), block.size())) {
    if (length < 0) throw refusal("read");
    text.append(block.data(), static_cast<size_t>(length));
    if (text.size() > 16 * kMiB) throw usage_error(path + " is larger than 16 MiB", remedy);
  }
  return text;
}

}  // namespace rdmascope::host
