#include "mesh/result_builder.h"

#include <gmock/gmock.h>

#include "benchmarks/bandwidth/bandwidth.h"
#include "benchmarks/bandwidth/metrics.h"
#include "mesh/direction.h"
#include "mesh/reruns.h"
#include "mesh/metrics.h"
#include "mesh/total_wire.h"
#include "report/views.h"
#include "result/format.h"

namespace rdmascope::mesh {
namespace {

namespace bandwidth = benchmarks::bandwidth;
using testing::ContainsRegex;
using testing::HasSubstr;

/// A flow that moves a million bytes at this rate.
result::Result flow_at(double bytes_per_second) {
  result::Result flow{.benchmark = "bandwidth",
                      .elapsed_ns = static_cast<uint64_t>(1e15 / bytes_per_second)};
  flow.set(bandwidth::kBytes, uint64_t{1'000'000});
  flow.set(bandwidth::kBytesPerSecond, bytes_per_second);
  return flow;
}

Membership four_hosts() {
  std::vector<Member> members(4);
  for (size_t index = 0; index < members.size(); ++index) {
    Member& member = members[index];
    member.machine = member.host = "host" + std::to_string(index + 1);
    member.facts = {{"name", member.host}};
    member.survey.offers.emplace_back();
  }
  return Membership(std::move(members));
}

/// `bandwidth` in pairs among four hosts, whose reports the test makes up.
struct PlayedMesh {
  using ResultOf = std::function<result::Result(Flow)>;

  explicit PlayedMesh(const Json& parameters = Json::object())
      : builder(membership, rails, bandwidth::kBenchmark, options, parameters, {}) {}

  void run_round(const std::vector<Flow>& flows, const ResultOf& result_of,
                 bool cut_short = false) {
    for (const Flow flow : flows) {
      const result::Result result = result_of(flow);
      const Json entry = FlowReport::of(result, bandwidth::kDeclared).to_wire();
      builder.add_report(
          {flow},
          {{"flows", Json::array({entry})}, {"total", total_to_wire(result, Json::object())}},
          cut_short);
    }
    builder.end_round(1us);
  }
  void run_first(const ResultOf& result_of) {
    for (uint32_t round = 0; round < schedule.rounds(); ++round)
      run_round(schedule.round(round), result_of);
  }
  result::Result run_later(const ResultOf& result_of) {
    take_later_looks(schedule, schedule.rounds(), builder.begin_later_looks(),
                     [&](const std::vector<Flow>& flows) { run_round(flows, result_of); });
    return builder.conclude();
  }
  result::Result run(const ResultOf& result_of) {
    run_first(result_of);
    return run_later(result_of);
  }

  Membership membership = four_hosts();
  MeshOptions options;
  Rails rails{.rails = {{0, 1, 2, 3}}, .island_of = {0, 0, 0, 0}};
  RailRounds schedule{Pattern::pairs, rails.rails, 1};
  ResultBuilder builder;
};

/// host4 is the client, and host2 the server.
result::Result with_one_slow_flow(Flow flow) { return flow_at(flow == Flow{3, 1} ? 1e6 : 1e7); }

std::string view_of(const result::Result& result) {
  return report::render_mesh({&result, 1}, {}) + report::render_mesh_verdicts({&result, 1}, {});
}

TEST(MeshDirection, OnlyDataThatMovesOneWayHasOne) {
  const auto of = [](const char* parameters) { return direction_of(Json::parse(parameters)); };
  EXPECT_EQ(of(R"({"benchmark": "bandwidth", "op": "send"})"), Direction::to_server);
  EXPECT_EQ(of(R"({"benchmark": "latency", "op": "write", "stream": true})"), Direction::to_server);
  EXPECT_EQ(of(R"({"benchmark": "bandwidth", "op": "read"})"), Direction::to_client);
  EXPECT_EQ(of(R"({"benchmark": "latency", "op": "read"})"), Direction::to_client);
  EXPECT_EQ(of(R"({"benchmark": "bandwidth", "op": "read", "bidirectional": true})"),
            Direction::both_ways);
  EXPECT_EQ(of(R"({"benchmark": "bandwidth", "op": "cmp-swap"})"), Direction::both_ways);
  EXPECT_EQ(of(R"({"benchmark": "latency", "op": "write"})"), Direction::both_ways);
  EXPECT_EQ(of(R"({"benchmark": "connect"})"), Direction::both_ways);
}

TEST(MeshResult, AMembersStepsReachTheRootUnchanged) {
  stats::Recorder recorder;
  for (const uint64_t sample : {7UL, 7UL, 900UL, 1'000'000UL}) recorder.record(0, sample);
  result::Result total{.parameters = {{"size", 8}, {"mtu", 4096}}};
  total.add_step("make", Side::server, recorder);
  total.steps[0].failed = 3;
  const result::Result read =
      total_from_wire(Json::parse(total_to_wire(total, {{"size", 8}}).dump()));
  EXPECT_EQ(result::to_json(read.steps.at(0)), result::to_json(total.steps[0]));
  EXPECT_EQ(read.parameters, Json({{"mtu", 4096}}));
}

TEST(MeshResult, BlameAndTheTableFollowTheData) {
  const std::string write = view_of(PlayedMesh(Json{{"op", "write"}}).run(with_one_slow_flow));
  EXPECT_THAT(write, HasSubstr("the link from host4 to host2 is slow"));
  EXPECT_THAT(write, ContainsRegex("host4 +80.0 +8.00 +80.0 +-"));

  const result::Result read = PlayedMesh(Json{{"op", "read"}}).run(with_one_slow_flow);
  EXPECT_THAT(view_of(read), HasSubstr("the link from host2 to host4 is slow"));
  EXPECT_THAT(view_of(read), ContainsRegex("sender . receiver.*host2 +80.0 +- +80.0 +8.00"));
  EXPECT_EQ(read.details["culprits"][0]["names"], Json::array({"host2", "host4"}));
  EXPECT_THAT(read.details["matrix"]["cells"].dump(), HasSubstr("[3,1,1000000.0]"));

  const std::string atomic = view_of(PlayedMesh(Json{{"op", "fetch-add"}}).run(with_one_slow_flow));
  EXPECT_THAT(atomic, HasSubstr("the link between host4 and host2 is slow"));
  EXPECT_THAT(atomic, HasSubstr("client \\ server"));
}

TEST(MeshResult, AHostThatServesReadsSlowlyIsSlowToSend) {
  const result::Result result = PlayedMesh(Json{{"op", "read"}}).run([](Flow flow) {
    return flow_at(flow.to == 1 ? 1e6 : 1e7);
  });
  EXPECT_THAT(view_of(result),
              HasSubstr("host2 is slow: 3 of its 3 flows as a server, in which it sends the data"));
}

TEST(MeshResult, ABidirectionalFlowIsAsGoodAsItsSlowerWay) {
  const result::Result result = PlayedMesh(Json{{"bidirectional", true}}).run([](Flow flow) {
    const double outward = flow == Flow{1, 3} ? 1e6 : 1e7;
    const double inward = flow == Flow{3, 1} ? 1e6 : 1e7;
    result::Result both = flow_at(outward + inward);
    both.set(bandwidth::kClientBytesPerSecond, outward);
    both.set(bandwidth::kServerBytesPerSecond, inward);
    return both;
  });
  EXPECT_THAT(view_of(result), HasSubstr("the link between host2 and host4 is slow"));
}

TEST(MeshResult, WithoutItsSecondLookNobodyIsNamed) {
  PlayedMesh mesh;
  mesh.run_first(with_one_slow_flow);
  const result::Result result = mesh.builder.conclude();
  EXPECT_EQ(result.details["culprits"], Json::array());
  EXPECT_EQ(result.count(kUndecidedFlows), 1U);
  EXPECT_THAT(view_of(result), HasSubstr("No verdict: 1 flow looked slow"));
}

TEST(MeshResult, AFlowThatFailsWhenRunAgainFailsTheMesh) {
  PlayedMesh mesh;
  mesh.run_first(with_one_slow_flow);
  const result::Result result = mesh.run_later([](Flow flow) {
    result::Result later = flow_at(1e7);
    if (flow == Flow{3, 1}) later.add_error({.message = "a WRITE failed"});
    return later;
  });
  ASSERT_EQ(result.errors.size(), 1U);
  EXPECT_EQ(result.errors[0].message,
            "host4 to host2: a WRITE failed, when the flow was run again");
  EXPECT_EQ(result.details["culprits"], Json::array());
}

TEST(MeshResult, AFlowWithoutFiguresIsNoZero) {
  const result::Result result = PlayedMesh().run([](Flow flow) {
    result::Result one = flow_at(1e7);
    if (flow == Flow{3, 1}) one.metrics = Json::object();
    return one;
  });
  EXPECT_EQ(result.details["matrix"]["cells"].size(), 11U);
  EXPECT_DOUBLE_EQ(result.number(bandwidth::kBytesPerSecond), 2e7);
  EXPECT_THAT(result.warnings, testing::Contains(HasSubstr("missing in 1 round")));
}

TEST(MeshResult, HalfOfAnInterruptedRoundIsNoTotal) {
  PlayedMesh mesh;
  mesh.builder.add_missing_report();
  mesh.run_round({{0, 1}}, with_one_slow_flow, true);
  EXPECT_FALSE(mesh.builder.conclude().has(bandwidth::kBytesPerSecond));
}

TEST(MeshResult, ATotalOverUnequalWindowsIsWarnedOf) {
  const auto warns = testing::Contains(HasSubstr("only 18% of the sum"));
  PlayedMesh mesh;
  mesh.run_round({{3, 1}, {0, 2}}, [](Flow flow) { return flow_at(flow.to == 1 ? 1e6 : 1e7); });
  EXPECT_THAT(mesh.builder.conclude().warnings, warns);
  EXPECT_THAT(PlayedMesh().run([](Flow) { return flow_at(1e7); }).warnings, testing::IsEmpty());
}

}  // namespace
}  // namespace rdmascope::mesh
