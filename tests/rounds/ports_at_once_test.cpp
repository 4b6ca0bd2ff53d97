#include <gmock/gmock.h>

#include "benchmarks/bandwidth.h"
#include "judge/findings.h"
#include "judge/simulated_mesh.h"
#include "rounds/port_cluster.h"

namespace rdmascope {
namespace {

using benchmarks::bandwidth::kBytesPerSecond;
using testing::ElementsAre;
using testing::HasSubstr;

// It moves `rate` bytes a second, between two times in ms.
RunResult port_at(double rate, uint64_t from = 0, uint64_t to = 1000, double line_rate = 400e9) {
  RunResult port{.hosts = {{.device = host::PortFacts{.link_bits_per_second = line_rate}}},
                 .span = {from * 1'000'000, to * 1'000'000}};
  port.result.elapsed_ns = port.span.end_ns - port.span.start_ns;
  port.result.set(kBytesPerSecond, rate);
  return port;
}

/// The ports are a, b, c and so on.
result::Result total_for(const std::vector<RunResult>& ports) {
  std::vector<PortPair> pairs;
  for (char name = 'a'; pairs.size() < ports.size(); ++name) pairs.push_back({{name}});
  return total_of_ports(benchmarks::bandwidth::kBenchmark, Json::object(), pairs, ports).result;
}

/// Ports that run as `ports` together, and whose rates are `alone` when they run again.
result::Result judged(const std::vector<RunResult>& ports, const std::vector<double>& alone) {
  std::vector<std::vector<uint32_t>> pairs;
  judge::Layout layout(judge::one_endpoint_each(2 * ports.size()));
  for (uint32_t port = 0; port < ports.size(); ++port) {
    pairs.push_back({2 * port, 2 * port + 1});
    layout.rail_of[2UL * port] = layout.rail_of[2UL * port + 1] = port;
    layout.speed_class_of[2UL * port] =
        ports[port].hosts[0].device->link_bits_per_second < 400e9 ? 1 : 0;
  }
  layout.map = fabric::Map(layout.rail_of);
  judge::Evidence evidence{layout, {.slow_factor = 1.25}};
  const auto run = [&, round = 0U](const Trials& trials) mutable {
    for (const Trial& trial : trials) {
      const size_t port = trial.flow.from / 2;
      const double rate =
          trial.is_later() ? alone.at(port) : ports[port].result.number(kBytesPerSecond);
      evidence.runs.push_back({trial, round, false, 1 / rate, rate});
    }
    ++round;
  };
  inquire({.evidence = evidence,
           .options = {.pattern = Pattern::fan_out},
           .rails = pairs,
           .label = 0,
           .runs_alone = true,
           .can_run = [](Flow) { return true; },
           .run = run,
           .end_first_runs = [] {}});
  result::Result total = total_for(ports);
  judge::name_among_ports(judge::judge(evidence), result::Figure::of(kBytesPerSecond), total);
  return total;
}

TEST(PortTotal, AddsTheRatesOfWindowsThatCoincide) {
  const result::Result total = total_for({port_at(10), port_at(30)});
  EXPECT_EQ(total.number(kBytesPerSecond), 40);
  EXPECT_TRUE(total.warnings.empty());
}

TEST(PortTotal, IsNeverMadeOfWindowsThatDidNotOverlap) {
  const result::Result apart = total_for({port_at(10), port_at(10, 1000, 2000)});
  EXPECT_FALSE(apart.has(kBytesPerSecond));
  EXPECT_THAT(apart.warnings, ElementsAre(HasSubstr("no total rate")));
  const result::Result shifted = total_for({port_at(10), port_at(10, 250, 1250)});
  EXPECT_EQ(shifted.number(kBytesPerSecond), 16);
  EXPECT_THAT(shifted.warnings, ElementsAre(HasSubstr("80%")));
}

TEST(PortTotal, APortThatFailedIsNamedAndInNoRate) {
  std::vector ports{port_at(10), port_at(99, 0, 5), port_at(0, 0, 0)};
  ports[1].result.add_error({.message = "no reply"});
  ports[2].result.add_error({.kind = FaultKind::unsupported, .message = "no atomics"});
  const result::Result total = total_for(ports);
  EXPECT_EQ(total.status, result::Status::failed);
  EXPECT_EQ(total.number(kBytesPerSecond), 10);
  EXPECT_EQ(total.errors.at(0).message, "b: no reply");
}

TEST(SlowPorts, OneIsNamedOnlyIfItIsSlowAloneToo) {
  const std::vector ports{port_at(48e9), port_at(24e9), port_at(47e9)};
  const auto culprits = judged(ports, {48e9, 24e9, 47e9}).details.culprits;
  ASSERT_EQ(culprits.size(), 1);
  EXPECT_EQ(culprits[0].names[0], "b");
  const result::Result shared = judged(ports, {48e9, 47e9, 47e9});
  EXPECT_TRUE(shared.details.culprits.empty());
  EXPECT_THAT(shared.warnings, ElementsAre(HasSubstr("kept up when it ran alone")));
}

TEST(SlowPorts, OneOfALowerLineRateIsNotSlow) {
  const result::Result total = judged({port_at(48e9), port_at(3e9, 0, 1000, 25e9)}, {});
  EXPECT_TRUE(total.details.culprits.empty());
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
