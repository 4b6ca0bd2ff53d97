#include <gmock/gmock.h>

#include "report/formats.h"
#include "result/document.h"

namespace rdmascope::result {
namespace {

Result sample_result() {
  stats::Recorder recorder;
  for (uint64_t time = 1; time <= 1000; ++time) recorder.record(time, time + time * time);
  recorder.fail(2);
  Result result{.benchmark = "connect", .parameters = {{"note", "=1+1"}}, .elapsed_ns = 7};
  result.add_step("ran", Side::client, recorder);
  result.add_step("did_not_run", Side::client, stats::Recorder());
  result.add_error({.message = "m", .cause = "c", .remedy = "r", .step = "ran"});
  result.add_error({.message = "m", .cause = "c", .remedy = "r", .step = "ran"});
  return result;
}

TEST(Format, AResultReadsBackAsItWasWritten) {
  const Json written = to_json(sample_result());
  Json again = to_json(
      document_from_json(Json::parse(to_text(to_json(Document{.results = {sample_result()}}))))
          .results.at(0));
  EXPECT_DOUBLE_EQ(again["steps"][0]["stddev_ns"], written["steps"][0]["stddev_ns"]);
  again["steps"][0]["stddev_ns"] = written["steps"][0]["stddev_ns"];
  EXPECT_EQ(again, written);
}

TEST(Format, AStepThatDidNotRunIsAbsentAndLikeErrorsAreCounted) {
  const Json written = to_json(sample_result());
  EXPECT_EQ(written["steps"].size(), 1U);
  EXPECT_EQ(written["status"], "failed");
  ASSERT_EQ(written["errors"].size(), 1U);
  EXPECT_EQ(written["errors"][0]["count"], 2);
}

TEST(Format, AStepThatOnlyFailedHasNoTimes) {
  EXPECT_EQ(encode(StepEntry({.name = "s", .failed = 3})).dump(),
            R"({"name":"s","side":"client","count":0,"failed":3})");
}

TEST(Csv, TextIsNeverAFormula) {
  const std::vector results{sample_result()};
  EXPECT_THAT(report::render_csv(std::array{report::NamedRun{"", {.results = results}}}),
              testing::HasSubstr(",'=1+1,"));
}

}  // namespace
}  // namespace rdmascope::result
