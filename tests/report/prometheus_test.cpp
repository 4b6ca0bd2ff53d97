#include <gmock/gmock.h>

#include "report/formats.h"

namespace rdmascope::report {
namespace {

TEST(Prometheus, OneFailedRepetitionOrACulpritIsNotOk) {
  const auto ok_after = [](const result::Result& first) {
    const std::string text =
        render_prometheus({.results = {first, {.benchmark = "latency", .repetition = 1}}}, "-");
    return text.at(text.find('\n', text.find("\nrdmascope_ok{") + 1) - 1);
  };
  result::Result first{.benchmark = "latency"};
  EXPECT_EQ(ok_after(first), '1');
  first.details.culprits.emplace_back();
  EXPECT_EQ(ok_after(first), '0');
  EXPECT_EQ(ok_after({.benchmark = "latency", .status = result::Status::failed}), '0');
}

}  // namespace
}  // namespace rdmascope::report
