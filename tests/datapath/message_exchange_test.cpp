#include "datapath/loops/message_exchange.h"

#include <gmock/gmock.h>

#include "datapath/fake_device.h"
#include "host/threads.h"

namespace rdmascope::datapath {
namespace {

TEST(MessageExchange, FailsOnlyTheConnectionWhoseMessageIsDamaged) {
  constexpr size_t kConnections = 3;
  constexpr uint64_t kMessages = 70;  // more than its window holds
  FakeDevice device;
  Stop stop(Interrupt::never());
  std::deque<MessageExchange> ends;
  for (const Side side : {Side::client, Side::server}) {
    ends.emplace_back(MessageExchange::Shape{side, kConnections, kMessages, 100}, stop)
        .prepare(*device.pd.context);
  }
  rdma_cm_id id{.verbs = device.pd.context};
  for (size_t slot = 0; slot < kConnections; ++slot) {
    const std::array qps{ends[0].create(slot, id), ends[1].create(slot, id)};
    FakeDevice::join(qps[0], qps[1]);
    for (size_t end = 0; end < 2; ++end) {
      ends[end].initialised(slot, *qps.at(end));
      ends[end].connected(slot);
    }
  }
  const FakeDevice::Qp* second_of_client = &device.qps[2];
  device.fate_of = [&](const FakeDevice::Qp& qp, uint64_t number) {
    return &qp == second_of_client && number == 40 ? FakeDevice::Fate::damaged
                                                   : FakeDevice::Fate::delivered;
  };
  host::run_threads(2, {}, stop, [&](size_t end) { ends[end].run(end == 1, 2min); });

  EXPECT_THAT(ends[0].passed(), testing::ElementsAre(true, true, true));
  EXPECT_THAT(ends[1].passed(), testing::ElementsAre(true, false, true));
  EXPECT_EQ(ends[1].verifier().corrupt(), 1U);
  for (const MessageExchange& end : ends) EXPECT_EQ(end.received(), kConnections * kMessages);
}

}  // namespace

}  // namespace rdmascope::datapath
