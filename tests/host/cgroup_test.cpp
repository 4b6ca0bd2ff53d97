#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>

#include "host/limits.h"

namespace rdmascope::host {
namespace {

class Cgroups : public testing::Test {
 protected:
  Cgroups() {
    std::string name = testing::TempDir() + "cgroups-XXXXXX";
    root = mkdtemp(name.data());
  }
  ~Cgroups() override { std::filesystem::remove_all(root); }

  void plant(const std::string& file, const std::string& text) const {
    std::filesystem::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text;
  }

  std::filesystem::path root;
};

TEST_F(Cgroups, ALimitAboveTheOwnGroupBindsToo) {
  plant("proc/self/cgroup", "0::/slurm/job:7\n");
  plant("sys/fs/cgroup/slurm/job:7/rdma.max", "mlx5_0 hca_handle=max hca_object=max \n");
  plant("sys/fs/cgroup/slurm/rdma.max",
        "mlx5_0 hca_handle=max hca_object=max \nmlx5_1 hca_handle=0 hca_object=max \n");
  plant("sys/fs/cgroup/other/rdma.max", "mlx5_0 hca_handle=1 hca_object=1 \n");
  const std::vector<RdmaLimit> limits = rdma_limits(root);
  ASSERT_EQ(limits.size(), 1U);
  EXPECT_EQ(limits[0].finding(), "the cgroup allows mlx5_1 only 0 device handles (" +
                                     (root / "sys/fs/cgroup/slurm/rdma.max").string() + ")");
}

TEST_F(Cgroups, AContainerUnderVersion1SeesItsOwnGroupAtTheTop) {
  plant("proc/self/cgroup", "5:memory:/docker/a\n4:rdma:/docker/a\n0::/system.slice\n");
  plant("sys/fs/cgroup/rdma/rdma.max", "mlx5_0 hca_handle=max hca_object=2000\n");
  const std::vector<RdmaLimit> limits = rdma_limits(root);
  ASSERT_EQ(limits.size(), 1U);
  EXPECT_EQ(limits[0].objects, 2000U);
  EXPECT_FALSE(limits[0].handles);
}

}  // namespace
}  // namespace rdmascope::host
