#include "fabric/topology.h"

#include <gmock/gmock.h>

namespace rdmascope::fabric {
namespace {

std::string leaf_in(std::string_view file, const std::string& host,
                    const std::string& port = "mlx5_0:1", uint64_t guid = 0) {
  PortOffer offer{.port = port};
  offer.gid.global.interface_id = htobe64(guid);
  return Topology::parse(file, "fabric.txt").leaf_of(std::array{host}, offer);
}

TEST(Topology, ReadsLinesAsTheyAreSaved) {
  for (const char* file : {"node[1-2] left\nnode3/mlx5_1 right\nnode3 middle\n",
                           "\xEF\xBB\xBF# racks\r\nNODE1,node2\tleft \r\n\r\nnode3/mlx5_1:1  right "
                           "# new\r\nnode3 middle",
                           "node1,left\nnode2,left\nnode3/mlx5_1;right\nnode3,middle\n"}) {
    EXPECT_EQ(leaf_in(file, "node2.example.org"), "left") << file;
    EXPECT_EQ(leaf_in(file, "node3", "mlx5_1:1"), "right") << file;
    EXPECT_EQ(leaf_in(file, "node3"), "middle") << file;
    EXPECT_EQ(leaf_in(file, "node4"), "") << file;
  }
}

TEST(Topology, ReadsSlurmsFileAndWhatScontrolShows) {
  for (const char* file : {"SwitchName=top Switches=s[1-2]\nswitchname=s1 Nodes=gpu[01-02] "
                           "LinkSpeed=400\nSwitchName=s2 \\\n Nodes=gpu03\n",
                           "SwitchName=top Level=1 LinkSpeed=1 Nodes=gpu[01-03] Switches=s[1-2]\n"
                           "SwitchName=s1 Level=0 LinkSpeed=1 Nodes=gpu[01-02]\nSwitchName=s2 "
                           "Level=0 Nodes=gpu03\n"}) {
    EXPECT_EQ(leaf_in(file, "gpu02"), "s1") << file;
    EXPECT_EQ(leaf_in(file, "gpu03"), "s2") << file;
    EXPECT_THAT(Topology::parse(file, "").neighbours.at("s2"), testing::ElementsAre("top"));
  }
  EXPECT_EQ(leaf_in("BlockName=b1 Nodes=gpu[01-02]\nBlockSizes=2\n", "gpu01"), "b1");
}

TEST(Topology, JoinsIbnetdiscoverByGuid) {
  const char* file = R"(#
# Topology file: generated on Mon Jan  4 10:00:00 2027
vendid=0x2c9
switchguid=0x200000(200000)
Switch	41 "S-0000000000200000"		# "MF0;leaf1:MQM8700/U1" enhanced port 0 lid 1 lmc 0
[1]	"H-0000000000100000"[1](100001) 		# "MT4123 ConnectX6 Mellanox Technologies" lid 3 4xHDR
[2]	"H-0000000000100002"[1](100003) 		# "node2 mlx5_0" lid 4 4xHDR
[21]	"S-0000000000200002"[1]		# "spine" lid 2 4xHDR
[41]	"H-0000000000100008"[1](100008) 		# "Mellanox Technologies Aggregation Node" lid 9 4xHDR

Ca	1 "H-0000000000100000"		# "MT4123 ConnectX6 Mellanox Technologies"
[1](100001) 	"S-0000000000200000"[1]		# lid 3 lmc 0 "MF0;leaf1:MQM8700/U1" lid 1 4xHDR
)";
  const std::string leaf = "S-0000000000200000";
  EXPECT_EQ(leaf_in(file, "any", "mlx5_3:1", 0x100001), leaf);
  EXPECT_EQ(leaf_in(file, "node2"), leaf);
  EXPECT_EQ(leaf_in(file, "node1", "mlx5_0:1", 0x100005), "");
  const Topology topology = Topology::parse(file, "");
  EXPECT_EQ(topology.descriptions.at(leaf), "MF0;leaf1:MQM8700/U1");
  EXPECT_THAT(topology.neighbours.at(leaf), testing::ElementsAre("S-0000000000200002"));
}

TEST(Topology, NamesTheLineThatIsWrong) {
  for (const auto& [file, named] : std::map<std::string, std::string>{
           {"a s1\nb\n", "line 2: \"b\" is not a host and its switch"},
           {"a s1\na s2\n", "line 2: \"a s2\" moves a from s1"},
           {"SwitchName=s1 Nodes=a[1-\n", "line 1"},
           {"SwitchName=s1 Nodes=a b\n", "no KEY=VALUE"},
           {"# nothing\n", "puts no host on a switch"}}) {
    try {
      Topology::parse(file, "fabric.txt");
      ADD_FAILURE() << file;
    } catch (const Error& error) {
      EXPECT_THAT(error.fault().message, testing::HasSubstr(named));
    }
  }
}

}  // namespace
}  // namespace rdmascope::fabric
