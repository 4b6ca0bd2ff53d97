#include <gmock/gmock.h>

#include "benchmarks/bandwidth/bandwidth.h"
#include "benchmarks/bandwidth/metrics.h"
#include "run/port_assignments.h"
#include "run/port_total.h"
#include "run/slow_ports.h"

namespace rdmascope {
namespace {

using benchmarks::bandwidth::kBytesPerSecond;
using testing::ElementsAre;
using testing::HasSubstr;

// It moves `rate` bytes a second, between two times in ms.
PortOutcome port_at(const std::string& name, double rate, uint64_t from = 0, uint64_t to = 1000,
                    double line_rate = 400e9) {
  PortOutcome port{{}, name, name, from * 1'000'000, to * 1'000'000};
  port.result.elapsed_ns = port.end_ns - port.start_ns;
  port.result.set(kBytesPerSecond, rate);
  port.hosts.push_back({{"device", {{"link_bits_per_second", line_rate}}}});
  return port;
}

result::Result total_for(const std::vector<PortOutcome>& ports) {
  return total_of(benchmarks::bandwidth::kBenchmark, Json::object(), ports).result;
}

result::Result judged(const std::vector<PortOutcome>& ports, const std::vector<double>& alone) {
  result::Result total = total_for(ports);
  name_slow_ports(
      benchmarks::bandwidth::kDeclared, ports,
      [&](size_t place) { return port_at("", alone.at(place)); }, total);
  return total;
}

TEST(PortTotal, AddsTheRatesOfWindowsThatCoincide) {
  const result::Result total = total_for({port_at("a", 10), port_at("b", 30)});
  EXPECT_EQ(total.number(kBytesPerSecond), 40);
  EXPECT_TRUE(total.warnings.empty());
}

TEST(PortTotal, IsNeverMadeOfWindowsThatDidNotOverlap) {
  const result::Result apart = total_for({port_at("a", 10), port_at("b", 10, 1000, 2000)});
  EXPECT_FALSE(apart.has(kBytesPerSecond));
  EXPECT_THAT(apart.warnings, ElementsAre(HasSubstr("no total rate")));
  const result::Result shifted = total_for({port_at("a", 10), port_at("b", 10, 250, 1250)});
  EXPECT_EQ(shifted.number(kBytesPerSecond), 16);
  EXPECT_THAT(shifted.warnings, ElementsAre(HasSubstr("80%")));
}

TEST(PortTotal, APortThatFailedIsNamedAndInNoRate) {
  std::vector ports{port_at("a", 10), port_at("b", 99, 0, 5), port_at("c", 0, 0, 0)};
  ports[1].result.add_error({.message = "no reply"});
  ports[2].result.add_error({.kind = FaultKind::unsupported, .message = "no atomics"});
  const result::Result total = total_for(ports);
  EXPECT_EQ(total.status, result::Status::failed);
  EXPECT_EQ(total.number(kBytesPerSecond), 10);
  EXPECT_EQ(total.details["culprits"].size(), 1);
  EXPECT_EQ(total.details["culprits"][0]["text"], "b failed: no reply");
}

TEST(SlowPorts, OneIsNamedOnlyIfItIsSlowAloneToo) {
  const std::vector ports{port_at("a", 48e9), port_at("b", 24e9), port_at("c", 47e9)};
  const Json culprits = judged(ports, {48e9, 24e9}).details["culprits"];
  ASSERT_EQ(culprits.size(), 1);
  EXPECT_EQ(culprits[0]["names"][0], "b");
  const result::Result shared = judged(ports, {48e9, 47e9});
  EXPECT_TRUE(shared.details["culprits"].empty());
  EXPECT_THAT(shared.warnings, ElementsAre(HasSubstr("kept up when each ran alone")));
}

TEST(SlowPorts, OneOfALowerLineRateIsNotSlow) {
  const result::Result total = judged({port_at("a", 48e9), port_at("b", 3e9, 0, 1000, 25e9)}, {});
  EXPECT_TRUE(total.details["culprits"].empty());
  EXPECT_THAT(total.warnings, ElementsAre(HasSubstr("b has a line rate of 25 Gb/s")));
}

TEST(PortCpus, ThePortsOfANodeShareNoneWhileThereAreEnough) {
  using List = host::CpuList;
  const List first{0, 1, 2, 3, 4};
  const List second{8, 9};
  EXPECT_THAT(divide_cpus({first, second, first, second, second}),
              ElementsAre(List{0, 1}, List{8}, List{2, 3, 4}, List{8}, List{9}));
}

}  // namespace
}  // namespace rdmascope
