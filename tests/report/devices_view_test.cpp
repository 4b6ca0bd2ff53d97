#include <gmock/gmock.h>

#include "report/views.h"

namespace rdmascope::report {
namespace {

TEST(DevicesView, ACountAndASizeOfOneThingHaveTwoNames) {
  const host::Facts host{
      .limits = {{"max_mr", 5}, {"max_mr_bytes", 4096}, {"max_message_bytes", 8}}};
  EXPECT_THAT(to_text(devices_view(host, {}, {}), -1),
              testing::HasSubstr("max_mr 5; max_mr_size 4 KiB; max_message 8 B\n"));
}

}  // namespace
}  // namespace rdmascope::report
