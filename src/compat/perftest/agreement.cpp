#include "compat/perftest/agreement.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace rdmascope::compat::perftest {
namespace {

std::string flag_if(bool is_given, std::string_view flag) {
  return fmt::format("{}{}", is_given ? "" : "no ", flag);
}

std::string amount_of(const Terms& terms) {
  if (terms.is_endless) return "--run_infinitely";
  return terms.iterations > 0 ? fmt::format("-n {}", terms.iterations)
                              : fmt::format("-D {}", terms.seconds);
}

std::string size_of(const Terms& terms) {
  return terms.all_sizes ? "-a" : fmt::format("-s {}", terms.size);
}

}  // namespace

std::vector<std::string> compare_terms(const Terms& own, const Terms& peers, bool needs_server) {
  constexpr uint32_t kSmallestPage = 4096;
  std::vector<std::string> fatal;
  std::vector<std::string> harmless;
  const auto compare = [&](bool matters, auto text_of) {
    if (text_of(own) == text_of(peers)) return;
    (matters ? fatal : harmless)
        .push_back(fmt::format("{} here, but {} there", text_of(own), text_of(peers)));
  };
  compare(true, [](const Terms& terms) { return kPrograms.at(terms.program).name; });
  if (fatal.empty()) {
    compare(true, [](const Terms& terms) {
      return std::to_array<std::string_view>({"-c RC", "-c UC", "-c UD"}).at(terms.connection);
    });
    compare(true, [](const Terms& terms) { return fmt::format("-q {}", terms.qps); });
    compare(true, [](const Terms& terms) { return flag_if(terms.is_bidirectional, "-b"); });
    compare(true, [](const Terms& terms) { return flag_if(terms.joins_by_cm, "-R"); });
    compare(true,
            [](const Terms& terms) { return flag_if(terms.with_immediate, "--write_with_imm"); });
    if (own.is_client == peers.is_client) fatal.emplace_back("--reversed is given at one end only");

    const Terms& client = own.is_client ? own : peers;
    const Terms& server = own.is_client ? peers : own;
    compare(needs_server || client.size > std::max(server.size, kSmallestPage), size_of);
    compare(needs_server, amount_of);
  }
  if (!fatal.empty()) {
    throw Error(
        control_fault({.message = "the two ends were started with options that disagree",
                       .cause = fmt::format("{}", fmt::join(fatal, "; ")),
                       .remedy = "start the same program with the same options at both ends"}));
  }
  for (std::string& difference : harmless)
    difference.insert(0, "the two ends' options differ, and the client's count: ");
  return harmless;
}

}  // namespace rdmascope::compat::perftest
