#include <gtest/gtest.h>

#include "base/error.h"

namespace rdmascope {
namespace {

enum class Colour { red, green };
constexpr auto names_of(Colour /*colour*/) { return std::array{"red", "green"}; }

struct Sample {
  uint16_t port = 7;
  std::optional<double> rate;
  Duration wait{};
  Colour colour = Colour::red;
  std::vector<std::pair<uint32_t, std::string>> pairs;
  SPARSE_FIELDS(port, rate, wait, colour, pairs)
};

TEST(Fields, WhatIsLeftOutKeepsItsDefault) {
  EXPECT_EQ(encode(Sample()).dump(), R"({"port":7,"wait":0,"colour":"red"})");
  const Json whole =
      Json::parse(R"({"port":7,"rate":0.5,"wait":9,"colour":"green","pairs":[[1,"a"]]})");
  Json sent = whole;
  sent.erase("port");
  EXPECT_EQ(encode(decode<Sample>(sent)), whole);
}

TEST(Fields, APeersValueOfAnotherKindOrOutOfRangeIsRefused) {
  for (const char* sent :
       {R"({"port": 65536})", R"({"port": -1})", R"({"port": 1e300})", R"({"port": "1"})",
        R"({"rate": "fast"})", R"({"wait": 18446744073709551615})", R"({"colour": "blue"})",
        R"({"pairs": 7})", R"({"pairs": [[1]]})", R"({"pairs": [[4294967296, "a"]]})", "[]"}) {
    EXPECT_THROW(decode<Sample>(Json::parse(sent)), Error) << sent;
  }
}

TEST(Fields, APeersFaultKeepsItsErrnoButItsTimeoutIsNotThisEnds) {
  const Fault timeout = call_fault("no completion", calls::kPollCq, ETIMEDOUT);
  const auto received = decode<Fault>(encode(timeout));
  EXPECT_EQ(received.error_number, ETIMEDOUT);
  EXPECT_EQ(received.call_kind, CallKind::polls);
  EXPECT_TRUE(has_timeout({timeout}));
  EXPECT_FALSE(has_timeout({received}));
}

}  // namespace
}  // namespace rdmascope
