#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <set>

#include "datapath/both_ends.h"
#include "datapath/loops/pass.h"

namespace rdmascope::datapath {
namespace {

void add_any_working_set(WorkloadOptions& options) {
  options.regions = *rc::gen::inRange(1U, 40U);
  options.access = *rc::gen::element(Access::sequential, Access::random);
  if (*rc::gen::arbitrary<bool>())
    options.working_set = *options.regions * *rc::gen::inRange(2400U, 9000U);
}

std::string any_mix() {
  std::vector<std::string> entries(*rc::gen::inRange<size_t>(1, 6));
  for (std::string& entry : entries) {
    const size_t op = *rc::gen::resize(100, rc::gen::inRange<size_t>(0, kOperations.size()));
    entry =
        fmt::format("{}:{}*{}", kOperations.at(op).name,
                    Message{static_cast<Operation>(op)}.is_atomic() ? 8 : *rc::gen::inRange(0, 300),
                    *rc::gen::inRange(1, 9));
  }
  return fmt::format("{}", fmt::join(entries, ","));
}

// In passes as long as the slots allow, which is how a run is cut.
uint64_t run_in_passes(BothEnds& ends, uint64_t messages) {
  const uint64_t most =
      ends.work.is_slotted() ? uint64_t{ends.work.slots} * ends.work.qps : messages;
  for (uint64_t sent = 0; sent < messages; sent += most)
    ends.run({.messages = std::min(most, messages - sent)});
  return ends.verified().checked();
}

std::string refusal_of(const WorkloadOptions& options, Mode mode = Mode::bandwidth) {
  try {
    const Workload work(options, mode, 1);
  } catch (const Error& error) {
    return error.fault().message + "; " + error.fault().remedy;
  }
  return "";
}

RC_GTEST_PROP(Shapes, EveryMessageOfAWorkingSetIsChecked, (bool is_bidirectional)) {
  WorkloadOptions options = any_verified_workload();
  add_any_working_set(options);
  options.bidirectional = is_bidirectional;
  if (options.size) options.ranges = std::min<uint32_t>(*rc::gen::inRange(1U, 6U), *options.size);
  BothEnds ends(options, Mode::bandwidth);
  run_in_passes(ends, ends.work.iterations);
  RC_ASSERT(run_in_passes(ends, ends.work.iterations) ==
            ends.work.iterations * (is_bidirectional ? 4 : 2));
  RC_ASSERT(ends.verified().corrupt() == 0U);
}

RC_GTEST_PROP(Shapes, EveryRoundTripIsCheckedWithAnyReplyAndWorkingSet, (bool walks)) {
  WorkloadOptions options = any_verified_workload();
  const bool fetches = Message{options.op.value()}.fetches();
  if (!fetches) options.reply_size = *rc::gen::inRange(1, 300);
  if (walks && (options.op != Operation::write ||
                options.qp_type.value_or(TransportIndex()) == TransportIndex()))
    add_any_working_set(options);
  BothEnds ends(options, Mode::ping_pong);
  RC_ASSERT(run_in_passes(ends, ends.work.iterations) == ends.work.iterations * (fetches ? 1 : 2));
  RC_ASSERT(ends.verified().corrupt() == 0U);
  const FakeDevice::Qp& replies = FakeDevice::of(ends.qps(Side::server)[0].handle.get());
  if (!fetches) RC_ASSERT(replies.requests.at(0).range.length == options.reply_size);
}

RC_GTEST_PROP(Shapes, AMixIsSentInOrderCountedAndChecked,
              (bool walks, bool has_credits, bool verifies)) {
  WorkloadOptions options = any_verified_workload();
  options.op.reset();
  options.size.reset();
  options.qp_type = {};
  options.mix = any_mix();
  options.srq &= Mix(options.mix).receives_before(Mix::kLongestPeriod) > 0;
  options.verify = verifies;
  if (walks) add_any_working_set(options);
  Workload work(options, Mode::bandwidth, 1);
  if (has_credits) work.use_flow_control();
  BothEnds ends(work);
  const Mix& mix = ends.work.mix.value();
  run_in_passes(ends, work.iterations);
  RC_ASSERT(run_in_passes(ends, work.iterations) == (verifies ? 2 * work.iterations : 0));
  RC_ASSERT(ends.verified().corrupt() == 0U);

  uint64_t number = 0;
  uint64_t bytes_of_last_pass = 0;
  const QpState& qp = ends.qps(Side::client)[0];
  for (const FakeDevice::Request& request : ends.sends().requests) {
    if ((request.work.send_flags & IBV_SEND_SIGNALED) != 0 &&
        WorkId{request.work.wr_id}.is_beside_window())
      continue;
    RC_ASSERT(request.work.opcode == traits_of(mix.at(number).op).opcode);
    RC_ASSERT(request.range.length == mix.at(number).size);
    if (number++ >= qp.sender->first_number()) bytes_of_last_pass += request.range.length;
  }
  PassCounts counts(0);
  count_entries(ends.work, {&qp, 1}, counts);
  RC_ASSERT(sum_of(counts.by_entry) == qp.completed);
  RC_ASSERT(bytes_of(ends.work, counts, qp.completed) == bytes_of_last_pass);
}

TEST(Shapes, DamageIsFoundInEachEntryOfAMix) {
  for (uint64_t nth = 6; nth <= 10; ++nth) {
    BothEnds ends({.iterations = 20,
                   .verify = true,
                   .mix = "write:40,send:30,read:20,write-imm:9,cmp-swap",
                   .regions = 3},
                  Mode::bandwidth);
    ends.plant(FakeDevice::Fate::damaged, nth);
    ends.run({.messages = 20});
    EXPECT_EQ(ends.verified().corrupt(), 1U) << nth;
  }
}

TEST(Shapes, BothEndsUseEveryRegionAndEveryPlace) {
  for (const Access access : {Access::sequential, Access::random}) {
    for (const Operation op :
         {Operation::send, Operation::write, Operation::read, Operation::fetch_add}) {
      BothEnds ends({.op = op, .size = 8, .regions = 5, .working_set = 5 * 256, .access = access},
                    Mode::bandwidth);
      ends.run({.messages = 600});
      std::array<std::set<uint64_t>, 2> addresses;
      std::array<std::set<uint32_t>, 2> keys;
      const auto note = [&](size_t end, uint64_t address, uint32_t key) {
        addresses.at(end).insert(address);
        keys.at(end).insert(key);
      };
      for (const FakeDevice::Request& request : ends.sends().requests) {
        note(0, request.range.addr, request.range.lkey);
        const auto& remote = request.work.wr;
        if (op != Operation::send)
          note(1, remote.rdma.remote_addr,
               op == Operation::fetch_add ? remote.atomic.rkey : remote.rdma.rkey);
      }
      for (const ibv_sge& range : ends.sends().peer->landings) note(1, range.addr, range.lkey);
      EXPECT_THAT(addresses, testing::Each(testing::SizeIs(20)));
      EXPECT_THAT(keys, testing::Each(testing::SizeIs(5)));
    }
  }
}

TEST(Shapes, ARequestHasAsManyRangesAsAskedFor) {
  BothEnds ends({.size = 1000, .ranges = 7}, Mode::bandwidth);
  ends.run({.messages = 3});
  EXPECT_EQ(ends.sends().requests.back().work.num_sge, 7);
  EXPECT_EQ(ends.sends().requests.back().range.length, 1000U);
}

TEST(Shapes, FlowLabelsCountUpAndNeverReachZero) {
  const Workload work({.flow_label = 0xffffe, .flow_label_step = 1}, Mode::bandwidth, 1);
  EXPECT_EQ(work.flow_label_of(1), 0xfffffU);
  EXPECT_EQ(work.flow_label_of(2), 1U);
  EXPECT_EQ(Workload({}, Mode::bandwidth, 1).flow_label_of(0), std::nullopt);
}

TEST(Shapes, AMixReadsAsUsersTypeIt) {
  const Mix mix(" WRITE : 64KiB * 7 , write-imm:256,fetch-add*2");
  EXPECT_EQ(mix.period(), 10U);
  EXPECT_EQ(mix.at(16).size, 65'536U);
  EXPECT_EQ(mix.taker_of(1), 17U);
  EXPECT_EQ(mix.count_before(2, 19), 3U);
  for (const char* bad : {"write", "write:", "write:1*0", "write:1*2*3", "writ:8", "write:8,",
                          "cmp-swap:4", "read:2G"})
    EXPECT_THAT(refusal_of({.mix = bad}), testing::StartsWith("--mix cannot have")) << bad;
  EXPECT_THAT(refusal_of({.mix = "send:1*65536,send:1"}), testing::HasSubstr("too long"));
}

TEST(Shapes, AWorkingSetThatIsTooSmallSaysWhatWouldDo) {
  WorkloadOptions options{
      .size = 4096, .verify = true, .regions = 2, .working_set = 8192, .qps = 5};
  EXPECT_THAT(refusal_of(options), testing::HasSubstr("give at least 24576"));
  options.working_set = 24'576;
  EXPECT_EQ(refusal_of(options), "");
}

}  // namespace
}  // namespace rdmascope::datapath
