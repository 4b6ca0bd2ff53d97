#include <gtest/gtest.h>

#include "catalog/schemas.h"
#include "result/document.h"
#include "result/point.h"

namespace rdmascope::result {
namespace {

TEST(Declarations, CoverEveryMetricAndStepOfTheFixtures) {
  for (const std::string file : {"result.json", "mesh.json"}) {
    const Document document =
        read_document(RDMASCOPE_SOURCE_DIR "/tests/fixtures/format-1/" + file);
    ASSERT_FALSE(document.results.empty());
    for (const Result& result : document.results) {
      const Schema& schema = schema_of(result);
      for (const auto& entry : result.metrics.items()) {
        EXPECT_TRUE(schema.declared->metric(entry.key()) || schema.measured->metric(entry.key()))
            << result.benchmark << ' ' << entry.key();
      }
      for (const Step& step : result.steps) {
        EXPECT_EQ(schema.measured->step(step.name, step.side).name, step.name) << result.benchmark;
      }
    }
  }
}

// An earlier release has only the name to go by.
TEST(Declarations, ATimeOrARateHasItsUnitInItsName) {
  for (const Declaration* declared : all_declarations()) {
    for (const Metric* metric : declared->metrics) {
      const Unit unit = metric->unit;
      if (unit == Unit::bytes || unit == Unit::fraction || unit == Unit::ratio) continue;
      EXPECT_EQ(unit_in_name(metric->name), unit) << metric->name;
    }
  }
}

TEST(Declarations, ReferOnlyToWhatTheyDeclare) {
  for (const Declaration* declared : all_declarations()) {
    EXPECT_EQ(declared->step(declared->principal_step, Side::client).name,
              declared->principal_step);
    if (declared->mesh && declared->mesh->metric == nullptr) {
      EXPECT_NE(declared->principal_step, "");
    }
    for (const Metric* metric : declared->metrics) {
      EXPECT_EQ(declared->metric(metric->name), metric) << "twice: " << metric->name;
    }
  }
}

}  // namespace
}  // namespace rdmascope::result
