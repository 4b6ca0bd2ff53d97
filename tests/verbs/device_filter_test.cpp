#include <gtest/gtest.h>

#include "verbs/fabric_options.h"
#include "verbs/port.h"

namespace rdmascope::verbs {
namespace {

std::string named_by(const std::string& list) {
  std::vector<Port> ports{{.device = "mlx5_0"},  {.device = "mlx5_0", .number = 2},
                          {.device = "mlx5_1"},  {.device = "mlx5_10"},
                          {.device = "mlx5_20"}, {.device = "rxe0"}};
  std::string names;
  try {
    for (const Port& port : ports_named(ports, list)) names += port.name() + " ";
  } catch (const Error& error) {
    return error.fault().message;
  }
  return names;
}

TEST(DeviceFilter, ReadsAsNcclDoes) {
  EXPECT_EQ(named_by("mlx5"), "mlx5_0:1 mlx5_0:2 mlx5_1:1 mlx5_10:1 mlx5_20:1 ");
  EXPECT_EQ(named_by("mlx5_0:2, rxe0,"), "mlx5_0:2 rxe0:1 ");
  EXPECT_EQ(named_by("=mlx5_0:1:0:0,mlx5_1::1"), "mlx5_0:1 mlx5_1:1 ");
  EXPECT_EQ(named_by("^mlx5"), "rxe0:1 ");
  EXPECT_EQ(named_by("^=mlx5_0:1,mlx5_10,rxe0"), "mlx5_0:2 mlx5_1:1 mlx5_20:1 ");
  EXPECT_EQ(named_by("all"), named_by(""));
}

TEST(DeviceFilter, AWholeNameNeverMatchesALongerOne) {
  EXPECT_EQ(named_by("mlx5_1"), "mlx5_1:1 ");
  EXPECT_EQ(named_by("mlx5_2"), "there is no RDMA device mlx5_2");
}

TEST(DeviceFilter, ANameThatMatchesNothingIsAnError) {
  EXPECT_EQ(named_by("rxe0,rxe88"), "there is no RDMA device rxe88");
  EXPECT_EQ(named_by("^rxe88"), "there is no RDMA device rxe88");
  EXPECT_EQ(named_by("=mlx5"), "there is no RDMA device mlx5");
  EXPECT_EQ(named_by("rxe0:2"), "there is no RDMA port rxe0:2");
  EXPECT_EQ(named_by("^mlx5,rxe"), "--device ^mlx5,rxe leaves no RDMA port");
}

TEST(DeviceFilter, RefusesWhatIsMalformed) {
  for (const char* list : {"^", ",", "a:b", "a:", "a:0", "a:256", ":1", "a,^b", "=^a", "a:1:2:3:4"})
    EXPECT_THROW(DeviceFilter{list}, Error) << list;
}

}  // namespace
}  // namespace rdmascope::verbs
