#include <gtest/gtest.h>

#include "verbs/port.h"

namespace rdmascope::verbs {
namespace {

TEST(LineRate, EthernetGoesByItsInterface) {
  EXPECT_EQ(line_rate_from(Fabric::roce, {.of_interface = 400e9, .of_lanes = 100e9}), 400e9);
  EXPECT_EQ(line_rate_from(Fabric::iwarp, {.of_interface = 50e9, .of_lanes = 100e9}), 50e9);
  EXPECT_EQ(line_rate_from(Fabric::roce, {.effective = 200e9, .of_interface = 100e9}), 200e9);
}

TEST(LineRate, WhatIsMadeUpStaysUnknown) {
  EXPECT_EQ(line_rate_from(Fabric::roce, {.of_lanes = 2.5e9}), 0);
  EXPECT_EQ(line_rate_from(Fabric::roce, {.of_lanes = 200e9, .has_true_lanes = true}), 200e9);
  EXPECT_EQ(line_rate_from(Fabric::efa, {.of_lanes = 100e9}), 0);
  EXPECT_EQ(line_rate_from(Fabric::efa, {.of_lanes = 400e9}), 400e9);
  EXPECT_EQ(rate_of_lanes(2, 0), 0);
  EXPECT_EQ(rate_of_lanes(0, 32), 0);
}

TEST(LineRate, LanesTimesTheirSpeed) {
  EXPECT_EQ(rate_of_lanes(2, 16), 56e9);    // 4X FDR
  EXPECT_EQ(rate_of_lanes(16, 64), 100e9);  // 2X HDR
  EXPECT_EQ(rate_of_lanes(2, 256), 800e9);  // 4X XDR
}

TEST(LineRate, ThePayloadsCeiling) {
  const auto percent = [](uint8_t link_layer, uint8_t speed, uint32_t mtu) {
    return Port{.attributes = {.active_speed = speed, .link_layer = link_layer}, .line_rate = 100}
        .payload_ceiling(mtu);
  };
  EXPECT_NEAR(percent(IBV_LINK_LAYER_ETHERNET, 4, 1024), 92.6, 0.05);
  EXPECT_NEAR(percent(IBV_LINK_LAYER_INFINIBAND, 128, 4096), 99.4, 0.05);
  EXPECT_NEAR(percent(IBV_LINK_LAYER_INFINIBAND, 4, 2048), 0.8 * 98.7, 0.05);
  EXPECT_NEAR(percent(IBV_LINK_LAYER_INFINIBAND, 16, 256), 0.974 * 90.8, 0.05);
}

}  // namespace
}  // namespace rdmascope::verbs
