#include "run/program_copy.h"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

#include "base/error.h"

namespace rdmascope {

std::string read_own_program() {
  std::ostringstream bytes;
  if (!(bytes << std::ifstream("/proc/self/exe", std::ios::binary).rdbuf()))
    throw call_error("could not read this program's own file", "open");
  return std::move(bytes).str();
}

// It has no newline and no exclamation mark, which a csh login would not pass on. The markers are
// put together as it runs, since ssh -v prints the script. Where /tmp is noexec, -x is false.
std::string receiving_script(size_t size, Duration longest_copy) {
  return fmt::format(
      R"sh(say() {{ echo; echo "rdmascope-$1"; }}; )sh"
      R"sh(if [ -x "$(command -v "$1")" ]; then say ready; exec "$1" serve --launched; fi; )sh"
      R"sh(folder=; trap "rm -rf \"\$folder\"" EXIT; trap "exit 1" HUP INT PIPE TERM; )sh"
      R"sh(for base in "${{TMPDIR:-/tmp}}" "$HOME"; do )sh"
      R"sh(rm -rf "$folder"; folder=$(mktemp -d "$base/rdmascope.XXXXXX") || continue; )sh"
      R"sh(copy=$folder/rdmascope; touch "$copy"; chmod 700 "$copy"; [ -x "$copy" ] && break; )sh"
      R"sh(done; [ -x "$copy" ] || {{ echo no folder here may hold a program; exit 1; }}; )sh"
      R"sh(say lacking; timeout {1} head -c {0} >"$copy"; )sh"
      R"sh([ $(wc -c <"$copy") = {0} ] || {{ echo the copy was cut short; exit 1; }}; )sh"
      R"sh(say ready; "$copy" serve --launched)sh",
      size, std::chrono::ceil<std::chrono::seconds>(longest_copy).count());
}

}  // namespace rdmascope
