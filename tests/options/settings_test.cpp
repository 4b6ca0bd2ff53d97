#include "options/settings.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace rdmascope::options {
namespace {

enum class Shade { light, dark };

struct Sample {
  uint64_t size = 8;
  uint8_t small = 1;
  uint64_t count = 1;
  std::optional<Duration> pause;
  Shade shade = Shade::light;

  void describe(Table& table) {
    table.size("size", size, "").sweep();
    table.count("small", small, "").at_least(1).sweep();
    table.count("count", count, "").or_max();
    table.duration("pause", pause, "");
    table.choice("shade", shade, {"light", "dark"}, "");
  }
};

std::vector<uint64_t> sizes_of(const std::string& typed) {
  std::vector<uint64_t> sizes;
  for (const Json& point : expand(describe<Sample>(), {{"size", typed}}))
    sizes.push_back(point["size"]);
  return sizes;
}

std::string refusal_of(const Settings& settings) {
  try {
    expand(describe<Sample>(), settings);
  } catch (const Error& error) {
    return error.fault().message + "; " + error.fault().remedy;
  }
  return "accepted";
}

TEST(Settings, ListsAndRanges) {
  EXPECT_THAT(sizes_of("1, 2,4K"), testing::ElementsAre(1, 2, 4096));
  EXPECT_THAT(sizes_of("8..64"), testing::ElementsAre(8, 16, 32, 64));
  EXPECT_THAT(sizes_of("0..5,9"), testing::ElementsAre(0, 1, 2, 4, 5, 9));
  EXPECT_EQ(sizes_of("1..18446744073709551615").size(), 65U);
}

TEST(Settings, SweepsMultiply) {
  EXPECT_EQ(expand(describe<Sample>(), {{"size", "1,2"}, {"small", "1..4"}}).size(), 6U);
}

TEST(Settings, ABadValueNamesItsOption) {
  for (const char* typed : {"0", "256", "-1", "x", "", "4..2", "1,,2", "1,000", "max"}) {
    EXPECT_THAT(refusal_of({{"small", typed}}), testing::HasSubstr("--small")) << typed;
  }
  EXPECT_THAT(refusal_of({{"shade", "drak"}}), testing::HasSubstr("did you mean dark?"));
}

TEST(Settings, ValuesSurviveTheWayToTheServer) {
  const auto typed = from_settings<Sample>({{"pause", "5ms"}, {"shade", "dark"}, {"count", "max"}});
  const auto received = from_json<Sample>(Json::parse(to_json(typed).dump()));
  EXPECT_EQ(received.pause, 5ms);
  EXPECT_EQ(received.shade, Shade::dark);
  EXPECT_EQ(received.count, kMax);
  EXPECT_EQ(to_json(typed)["pause_ns"], 5'000'000);
  EXPECT_FALSE(to_json(Sample()).contains("pause_ns"));
}

TEST(Settings, AMessageIsCheckedLikeACommandLine) {
  for (const Json& value : {Json(300), Json(-1), Json(1.5), Json("max"), Json()}) {
    EXPECT_THROW(from_json<Sample>({{"small", value}}), Error) << value;
  }
}

}  // namespace
}  // namespace rdmascope::options
