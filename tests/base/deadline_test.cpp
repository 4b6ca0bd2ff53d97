#include "base/deadline.h"

#include <gtest/gtest.h>

namespace rdmascope {
namespace {

TEST(Deadline, AnotherWaitCountsFromTheSameStart) {
  const Deadline hour = Deadline::after(1h);
  EXPECT_EQ(hour.with_wait(3h).moment() - hour.moment(), 2h);
  EXPECT_TRUE(hour.with_wait(0s).expired());

  Deadline renewed = Deadline::after(0s).with_wait(1h);
  renewed.renew();
  EXPECT_GT(renewed.remaining(), 30min);
}

}  // namespace
}  // namespace rdmascope
