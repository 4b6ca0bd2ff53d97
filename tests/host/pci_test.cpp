#include "host/pci.h"

#include <gtest/gtest.h>

#include "benchmarks/bandwidth.h"

namespace rdmascope::host {
namespace {

TEST(Pcie, CeilingsAreThoseOfEachGeneration) {
  EXPECT_NEAR((PcieMode{8, 16}.ceiling()), 115e9, 0.5e9);
  EXPECT_NEAR((PcieMode{32, 16}.ceiling()), 461e9, 0.5e9);
  EXPECT_NEAR((PcieMode{5, 8}.ceiling()), 29.3e9, 0.1e9);
  for (const auto& [speed, text] :
       {std::pair(2.5, "Gen1 x4"), {5, "Gen2 x4"}, {8, "Gen3 x4"}, {64, "Gen6 x4"}})
    EXPECT_EQ((PcieMode{speed, 4}.text()), text);
}

TEST(Pcie, AnAddressIsReadAsToolsPrintIt) {
  for (const char* text : {"1B:00.0", "0000:1b:00.0", "00000000:1B:00.0"})
    EXPECT_EQ(parse_pci_address(text), "0000:1b:00.0");
  for (const char* text : {"", "1", "pci0000:00", "0000:100:00.0", "1b:00", "::."})
    EXPECT_EQ(parse_pci_address(text), std::nullopt);
}

TEST(Pcie, AcsIsUnknownWithoutTheWholeConfigurationAndACircleEnds) {
  EXPECT_EQ(redirects_by_acs(std::vector<uint8_t>(64)), std::nullopt);
  EXPECT_EQ(redirects_by_acs(std::vector<uint8_t>(256)), std::nullopt);
  std::vector<uint8_t> configuration(4096);
  configuration[0x103] = 0x10;  // The first capability names itself as the next.
  EXPECT_EQ(redirects_by_acs(configuration), false);
  configuration[0x100] = 0x0d;
  configuration[0x106] = 0x11;  // Source validation and upstream forwarding redirect nothing.
  EXPECT_EQ(redirects_by_acs(configuration), false);
  configuration[0x106] = 0x04;
  EXPECT_EQ(redirects_by_acs(configuration), true);
}

TEST(Pcie, OnlyABandwidthNearACeilingBelowThePortsIsBlamedOnIt) {
  const auto warns = [](double measured, double port) {
    result::Result result;
    result.set(benchmarks::bandwidth::kPayloadCeiling, port);
    benchmarks::bandwidth::warn_about_pcie(result, measured, 115e9, Side::server, "");
    return !result.warnings.empty();
  };
  EXPECT_TRUE(warns(104e9, 196e9));
  EXPECT_FALSE(warns(60e9, 196e9));
  EXPECT_FALSE(warns(190e9, 196e9));
  EXPECT_FALSE(warns(97e9, 98e9));
}

TEST(PciTree, PortsUnderOneSwitchShareItsGpusOut) {
  const auto under = [](std::vector<std::string> bridges) {
    return PciTree::Device{std::move(bridges), 1, {0}};
  };
  const PciTree tree{.devices = {{"gpu0", under({"root", "up", "a"})},
                                 {"gpu1", under({"root", "up", "b"})},
                                 {"gpu2", under({"root", "up", "e", "inner up", "f"})},
                                 {"port0", under({"root", "up", "c"})},
                                 {"port1", under({"root", "up", "d"})}},
                     .rdma_devices = {{"mlx5_1", "port0"}, {"mlx5_0", "port1"}, {"rxe0", ""}}};
  EXPECT_EQ(tree.nearest({"gpu2", "gpu0", "gpu1"}, tree.rdma_devices, "mlx5_1"), 1U);
  EXPECT_EQ(tree.nearest({"gpu2", "gpu0", "gpu1"}, tree.rdma_devices, "mlx5_0"), 2U);
  EXPECT_EQ(tree.distance("port0", "gpu2"), Distance::pxb);
  EXPECT_EQ(tree.bridges_between("port0", "gpu2"),
            (std::vector<std::string>{"c", "e", "inner up", "f"}));
  EXPECT_EQ(tree.distance("", "gpu2"), Distance::unknown);
}

TEST(PciTree, OnOneOfSeveralRootBusesAPortTakesAGpuOfItsOwnBus) {
  PciTree tree{.devices = {{"gpu0", {{}, 1, {0}, "cuda"}},
                           {"port0", {{}, 1, {0}}},
                           {"gpu1", {{}, 2, {0}, "cuda"}},
                           {"port1", {{}, 2, {0}}}},
               .rdma_devices = {{"efa_0", "port0"}, {"efa_1", "port1"}}};
  EXPECT_EQ(tree.nearest({"gpu0", "gpu1"}, tree.rdma_devices, "efa_0"), 0U);
  EXPECT_EQ(tree.nearest({"gpu0", "gpu1"}, tree.rdma_devices, "efa_1"), 1U);
  EXPECT_FALSE(is_far(tree.distance("port0", "gpu0")));
  tree.devices.erase("gpu1");
  EXPECT_EQ(tree.distance("port0", "gpu0"), Distance::unknown);
}

}  // namespace
}  // namespace rdmascope::host
