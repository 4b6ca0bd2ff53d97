#include <gmock/gmock.h>

#include <thread>

#include "agent/round.h"
#include "benchmarks/bandwidth.h"
#include "judge/verdict.h"
#include "report/views.h"
#include "result/document.h"
#include "rounds/mesh_cluster.h"
#include "wire/socket.h"

namespace rdmascope {
namespace {

namespace bandwidth = benchmarks::bandwidth;
using result::Direction;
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

/// `bandwidth` in pairs among four hosts, whose members make their flows' results up.
struct PlayedMesh {
  using ResultOf = std::function<result::Result(Flow)>;

  result::Result run(const ResultOf& result_of) {
    std::vector<std::jthread> threads;
    std::vector<Member> members(4);
    for (uint32_t index = 0; index < members.size(); ++index) {
      auto [own, its] = wire::socket_pair();
      Member& member = members[index];
      member.facts.name = member.survey.machine = member.host = "host" + std::to_string(index + 1);
      member.survey.offers.emplace_back();
      member.channel = channel_on(std::move(own));
      threads.emplace_back([&, index, root = channel_on(std::move(its))] {
        while (obey(*root, index, result_of)) {
        }
      });
    }
    const MeshJob job(make_job(bandwidth::kBenchmark, {}), {}, "");
    Json point = job.points.front();
    point.update(parameters);
    Progress progress;
    MeshCluster cluster(job, {}, std::move(members), progress, Interrupt::never());
    return conduct(cluster, bandwidth::kBenchmark, point, progress, Interrupt::never()).result;
  }

  static std::unique_ptr<wire::Channel> channel_on(Descriptor socket) {
    return std::make_unique<wire::Channel>(std::move(socket), "it", 1min, wire::kResultLimits,
                                           Interrupt::never());
  }

  /// False once the member leaves, as it does if `result_of` throws. Its key is its number.
  static bool obey(wire::Channel& root, uint32_t own, const ResultOf& result_of) try {
    const Stop stop(Interrupt::never());
    const wire::Message order = root.receive_until(Deadline::after(1min), stop).value();
    if (order.is<agent::OpenPorts>()) root.send(agent::PortsOpened{.key = own});
    if (order.is<agent::SendProbes>() && !order.as<agent::SendProbes>().pairs.empty()) {
      root.send(agent::ProbeFindings{{order.as<agent::SendProbes>().pairs.size(), {1ms, true}}});
    }
    if (order.is<agent::PrepareRound>()) {
      const auto server = static_cast<uint32_t>(order.as<agent::PrepareRound>().flows.at(0).key);
      root.send(agent::RoundReady());
      root.receive<agent::StartRound>(stop);
      root.send(agent::RoundStarted());
      root.receive<agent::CollectRound>(stop);
      const result::Result flow = result_of({own, server});
      root.send(agent::RoundReport{{agent::report_of_flow(flow, bandwidth::kDeclared)}, {flow}});
    }
    return !order.is<agent::Bye>();
  } catch (const std::exception&) {
    root.refuse({.message = "it has left"});
    return false;
  }

  Json parameters = Json::object();
};

/// host4 is the client, and host2 the server.
result::Result with_one_slow_flow(Flow flow) { return flow_at(flow == Flow{3, 1} ? 1e6 : 1e7); }

std::string view_of(const result::Result& result) {
  return report::to_text(report::mesh_view({&result, 1}) + report::problems_view({&result, 1}), -1);
}

TEST(MeshDirection, OnlyDataThatMovesOneWayHasOne) {
  const auto of = [](const char* parameters) {
    return decode<result::MeshShape>(Json::parse(parameters)).direction();
  };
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
  const auto read = decode<result::Result>(Json::parse(encode(total).dump()));
  EXPECT_EQ(result::to_json(read), result::to_json(total));
}

TEST(MeshResult, BlameAndTheTableFollowTheData) {
  const std::string write = view_of(PlayedMesh{Json{{"op", "write"}}}.run(with_one_slow_flow));
  EXPECT_THAT(write, HasSubstr("the link from host4 to host2 is slow"));
  EXPECT_THAT(write, ContainsRegex("host4 +80.0 +8.00 +80.0 +-"));

  const result::Result read = PlayedMesh{Json{{"op", "read"}}}.run(with_one_slow_flow);
  EXPECT_THAT(view_of(read), HasSubstr("the link from host2 to host4 is slow"));
  EXPECT_THAT(view_of(read), ContainsRegex("sender . receiver.*host2 +80.0 +- +80.0 +8.00"));
  EXPECT_THAT(read.details.culprits.at(0).names, testing::ElementsAre("host2", "host4"));
  EXPECT_THAT(encode(read.details.matrix).dump(), HasSubstr("[3,1,1000000.0]"));

  const std::string atomic = view_of(PlayedMesh{Json{{"op", "fetch-add"}}}.run(with_one_slow_flow));
  EXPECT_THAT(atomic, HasSubstr("the link between host4 and host2 is slow"));
  EXPECT_THAT(atomic, HasSubstr("client \\ server"));
}

TEST(MeshResult, AHostThatServesReadsSlowlyIsSlowToSend) {
  const result::Result result = PlayedMesh{Json{{"op", "read"}}}.run(
      [](Flow flow) { return flow_at(flow.to == 1 ? 1e6 : 1e7); });
  EXPECT_THAT(view_of(result),
              HasSubstr("host2 is slow: 3 of its 3 flows as a server, in which it sends the data"));
}

TEST(MeshResult, ABidirectionalFlowIsAsGoodAsItsSlowerWay) {
  const result::Result result = PlayedMesh{Json{{"bidirectional", true}}}.run([](Flow flow) {
    const double outward = flow == Flow{1, 3} ? 1e6 : 1e7;
    const double inward = flow == Flow{3, 1} ? 1e6 : 1e7;
    result::Result both = flow_at(outward + inward);
    both.set(bandwidth::kClientBytesPerSecond, outward);
    both.set(bandwidth::kServerBytesPerSecond, inward);
    return both;
  });
  EXPECT_THAT(view_of(result), HasSubstr("the link between host2 and host4 is slow"));
}

/// As with_one_slow_flow(), until that flow is run again.
PlayedMesh::ResultOf rerun_as(const std::function<result::Result()>& rerun) {
  return [rerun, has_run = false](Flow flow) mutable {
    return flow == Flow{3, 1} && std::exchange(has_run, true) ? rerun() : with_one_slow_flow(flow);
  };
}

result::Outcome outcome_of(const result::Result& result) {
  result::Document document{.results = {result}};
  judge::judge_as_it_stands(document, false, false);
  return document.verdict.value_or(result::Verdict{result::Outcome::unsupported}).outcome;
}

TEST(MeshVerdict, ASlowCulpritFailsAndASoundMeshPasses) {
  EXPECT_EQ(outcome_of(PlayedMesh().run(with_one_slow_flow)), result::Outcome::fail);
  EXPECT_EQ(outcome_of(PlayedMesh().run(rerun_as([] { return flow_at(1e7); }))),
            result::Outcome::pass);
}

TEST(MeshVerdict, ADisturbedFlowConvictsNobodyButMayPass) {
  const auto outcome_at = [](double rate) {
    return outcome_of(PlayedMesh().run([rate](Flow flow) {
      const bool is_starved = flow.from == 2 || flow.to == 2;
      result::Result one = flow_at(is_starved ? rate : 1e7);
      if (is_starved) one.disturb("starved");
      return one;
    }));
  };
  EXPECT_EQ(outcome_at(1e6), result::Outcome::undecided);
  EXPECT_EQ(outcome_at(9e6), result::Outcome::pass);
}

TEST(MeshVerdict, WithoutAFigureFromItsRerunNobodyIsNamed) {
  const result::Result result = PlayedMesh().run(rerun_as([] { return result::Result(); }));
  EXPECT_THAT(result.details.culprits, testing::IsEmpty());
  EXPECT_EQ(result.count(result::kUndecidedFlows), 1U);
  EXPECT_EQ(outcome_of(result), result::Outcome::undecided);
}

TEST(MeshResult, AFlowThatFailsWhenRunAgainFailsTheMesh) {
  const result::Result result = PlayedMesh().run(rerun_as([] {
    result::Result later = flow_at(1e7);
    later.add_error({.message = "a WRITE failed"});
    return later;
  }));
  ASSERT_EQ(result.errors.size(), 2U);
  EXPECT_THAT(result.errors[0].message, HasSubstr("the link from host4 to host2 is broken"));
  EXPECT_EQ(result.errors[1].message,
            "host4 to host2: a WRITE failed, when the flow was run again");
}

TEST(MeshResult, AFlowWithoutFiguresIsNoZero) {
  const result::Result result = PlayedMesh().run([](Flow flow) {
    result::Result one = flow_at(1e7);
    if (flow == Flow{3, 1}) one.metrics = Json::object();
    return one;
  });
  EXPECT_EQ(result.details.matrix.value_or(result::Matrix()).cells.size(), 11U);
  EXPECT_DOUBLE_EQ(result.number(bandwidth::kBytesPerSecond), 2e7);
  EXPECT_THAT(result.warnings, testing::Contains(HasSubstr("missing in 1 round")));
}

TEST(MeshResult, HalfOfAnInterruptedRoundIsNoTotal) {
  const judge::Layout layout;
  Tally tally(bandwidth::kBenchmark, {}, false, layout);
  tally.add_missing_report({});
  tally.add_report(Trials{{{0, 1}}}, {{{1e7}}, {flow_at(1e7)}}, true);
  tally.end_round(1us);
  EXPECT_FALSE(tally.take_total(false).has(bandwidth::kBytesPerSecond));
}

TEST(MeshResult, AMemberThatLeavesIsNamedAndTheOthersGoOn) {
  const result::Result result = PlayedMesh().run(
      [](Flow flow) { return flow.from == 2 ? throw std::exception() : flow_at(1e7); });
  ASSERT_EQ(result.details.culprits.size(), 1U);
  EXPECT_THAT(result.details.culprits[0].text, HasSubstr("host3"));
  EXPECT_GE(result.count(result::kFlows) - result.count(result::kFailedFlows), 6U);
}

TEST(MeshResult, ATotalOverUnequalWindowsIsWarnedOf) {
  const auto warns = testing::Contains(HasSubstr("only 18% of the sum"));
  const judge::Layout layout;
  Tally tally(bandwidth::kBenchmark, {}, false, layout);
  tally.add_report(Trials{{{3, 1}}}, {{{1e6}}, {flow_at(1e6)}}, false);
  tally.add_report(Trials{{{0, 2}}}, {{{1e7}}, {flow_at(1e7)}}, false);
  tally.end_round(1us);
  EXPECT_THAT(tally.take_total(false).warnings, warns);
  EXPECT_THAT(PlayedMesh().run([](Flow) { return flow_at(1e7); }).warnings,
              testing::Not(testing::Contains(HasSubstr("of the sum"))));
}

}  // namespace
}  // namespace rdmascope
