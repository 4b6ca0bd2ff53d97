#include "report/devices_view.h"

#include <gmock/gmock.h>

namespace rdmascope::report {
namespace {

TEST(DevicesView, ACountAndASizeOfOneThingHaveTwoNames) {
  EXPECT_EQ(render_limits({{"max_mr", 5}, {"max_mr_bytes", 4096}, {"max_message_bytes", 8}}),
            "max_mr 5; max_mr_size 4 KiB; max_message 8 B\n");
}

}  // namespace
}  // namespace rdmascope::report
