#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <filesystem>
#include <fstream>

#include "base/clock.h"
#include "fuzz/frames.h"
#include "fuzz/host_list.h"
#include "fuzz/old_wire.h"
#include "fuzz/options.h"
#include "fuzz/perftest_wire.h"

namespace rdmascope::fuzz {
namespace {

std::vector<std::string> seeds_of(const std::string& target) {
  std::vector<std::string> seeds;
  for (const auto& entry :
       std::filesystem::directory_iterator(RDMASCOPE_SOURCE_DIR "/tests/fuzz/seeds/" + target)) {
    std::ifstream file(entry.path());
    seeds.emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
  }
  std::ranges::sort(seeds);
  return seeds;
}

size_t any_below(size_t end) { return *rc::gen::resize(100, rc::gen::inRange<size_t>(0, end)); }

// A few parts replaced by any byte, or by other parts: near enough to valid to get far.
std::string damaged(std::string text) {
  for (size_t edits = any_below(4); edits > 0 && !text.empty(); --edits) {
    const std::string part = any_below(2) == 0 ? std::string(1, static_cast<char>(any_below(256)))
                                               : text.substr(any_below(text.size()), any_below(8));
    text.replace(any_below(text.size()), any_below(3), part);
  }
  return text;
}

void expect_promises_kept(const std::vector<std::string>& seeds,
                          void (*exercise)(std::string_view)) {
  ASSERT_FALSE(seeds.empty());
  for (const std::string& seed : seeds) EXPECT_TRUE(rc::check([&] { exercise(damaged(seed)); }));
}

TEST(Parsers, DamagedControlMessagesAreReadOrRefused) {
  expect_promises_kept(seeds_of("frames"), frames::exercise);
}

TEST(Parsers, DamagedOptionsAreReadOrRefused) {
  expect_promises_kept(seeds_of("options"), options::exercise);
}

TEST(Parsers, DamagedHostListsAreReadOrRefused) {
  expect_promises_kept(seeds_of("host_list"), host_list::exercise);
}

TEST(Parsers, DamagedPeerTablesAreReadOrRefused) {
  using compat::cmtime::encode_record;
  const auto listener = [](const char* address) {
    return encode_record(host::Address::parse(address).value().with_port(7471));
  };
  expect_promises_kept({listener("192.0.2.1") + encode_record({}) + listener("2001:db8::1")},
                       old_wire::exercise);
}

TEST(Parsers, DamagedItemsOfPerftestAreReadOrRefused) {
  expect_promises_kept(seeds_of("perftest_wire"), perftest_wire::exercise);
}

TEST(Parsers, MessagesSurviveFramingWhateverTheirStringsHold) {
  EXPECT_TRUE(rc::check([] {
    std::vector<Json> sent;
    std::string stream;
    for (size_t count = any_below(5); count > 0; --count) {
      const auto text =
          *rc::gen::container<std::string>(rc::gen::elementOf(std::string("[]{}:\"\\a")));
      sent.push_back(
          {{"type", "any"}, {"text", text}, {"number", *rc::gen::arbitrary<uint64_t>()}});
      stream += wire::frame_of("any", {{"text", text}, {"number", sent.back()["number"]}});
      if (any_below(2) == 0) stream += rdmascope::wire::heartbeat_frame();
    }
    RC_ASSERT_FALSE(frames::decode(stream, any_below(40)) != sent);
  }));
}

TEST(Parsers, NestingIsAllowedExactlyUpToTheLimit) {
  Json message{{"part", 0}};
  for (uint32_t depth = 1; depth <= frames::kLimits.depth + 1; ++depth) {
    EXPECT_EQ(frames::decode(wire::frame_of("deep", message), 0).size(),
              depth <= frames::kLimits.depth ? 1U : 0U);
    message["part"] = Json::array({message["part"]});
  }
}

TEST(Parsers, ASizeIsItsNumberTimesItsUnitOrIsRefused) {
  EXPECT_TRUE(rc::check([] {
    const uint64_t number = *rc::gen::arbitrary<uint64_t>() >> any_below(64);
    const size_t unit = any_below(4);
    const Uint128 bytes = Uint128{number} << (10 * (unit + 1));
    const auto size = parse_size(std::to_string(number) + "KMGT"[unit]);
    RC_ASSERT(size.has_value() == (bytes <= rdmascope::options::kMax));
    RC_ASSERT(size.value_or(0) == (size ? static_cast<uint64_t>(bytes) : 0));
  }));
}

TEST(Parsers, ARangeOfHostsHasEachOfItsNumbers) {
  EXPECT_TRUE(rc::check([] {
    const size_t first = any_below(200);
    const size_t last = first + any_below(50);
    std::vector<std::string> names;
    for (size_t number = first; number <= last; ++number)
      names.push_back("node" + std::to_string(number));
    RC_ASSERT(host::expand_hosts("node[" + std::to_string(first) + "-" + std::to_string(last) +
                                 "]") == names);
  }));
}

}  // namespace
}  // namespace rdmascope::fuzz
