#include "hosts/job_place.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <map>

namespace rdmascope {
namespace {

using Variables = std::map<std::string, std::string>;

std::string place_under(Variables variables, const GivenPlace& given = {},
                        const PmixJob& pmix = {}) {
  try {
    const JobPlace place = find_place(
        given, {[&](const char* name) { return variables[name]; }, [&] { return pmix; }});
    return fmt::format("{} of {} at {}", place.rank, place.ranks, place.root);
  } catch (const Error& error) {
    return error.fault().remedy;
  }
}

TEST(Launcher, KnowsEachLaunchersVariables) {
  EXPECT_EQ(
      place_under(
          {{"SLURM_PROCID", "3"}, {"SLURM_NTASKS", "8"}, {"SLURM_STEP_NODELIST", "n[07-09],m"}}),
      "3 of 8 at n07");
  EXPECT_EQ(place_under({{"RANK", "1"}, {"WORLD_SIZE", "2"}, {"MASTER_ADDR", "m"}}), "1 of 2 at m");
  EXPECT_EQ(place_under({{"PMI_RANK", "1"}, {"PMI_SIZE", "4"}, {"MPI_LOCALNRANKS", "4"}}),
            "1 of 4 at 127.0.0.1");
  EXPECT_EQ(place_under({{"PMIX_RANK", "2"}}, {}, {"first", 5}), "2 of 5 at first");
  EXPECT_EQ(place_under({{"JOB_COMPLETION_INDEX", "2"}}, {.ranks = 3, .root = "job-0"}),
            "2 of 3 at job-0");
}

TEST(Launcher, MpirunInsideASlurmJobComesFirst) {
  const Variables both{
      {"SLURM_PROCID", "0"},
      {"SLURM_NTASKS", "2"},
      {"SLURM_STEP_NODELIST", "daemon[2-3]"},
      {"OMPI_COMM_WORLD_RANK", "5"},
      {"OMPI_COMM_WORLD_SIZE", "16"},
      {"PMIX_RANK", "5"},
      {"OMPI_MCA_orte_hnp_uri", "31.0;tcp://192.0.2.9,198.51.100.9:3435;tcp6://[::1]:5"}};
  EXPECT_EQ(place_under(both, {}, {"first"}), "5 of 16 at first");
  EXPECT_EQ(place_under(both), "5 of 16 at 192.0.2.9");
  EXPECT_EQ(place_under(both, {1, 2, "given"}), "1 of 2 at given");
}

TEST(Launcher, TorchrunInsideASlurmJobComesFirst) {
  Variables both{{"SLURM_PROCID", "1"}, {"SLURM_NTASKS", "2"}, {"SLURM_STEP_NODELIST", "n[1-2]"},
                 {"PMIX_RANK", "1"},    {"RANK", "13"},        {"WORLD_SIZE", "16"},
                 {"MASTER_ADDR", "m"}};
  EXPECT_EQ(place_under(both), "1 of 2 at n1");
  both["TORCHELASTIC_RUN_ID"] = "none";
  EXPECT_EQ(place_under(both, {}, {"n1"}), "13 of 16 at m");
}

TEST(Launcher, MasterAddrCountsLastUnderLaunchersThatDoNotSetIt) {
  EXPECT_EQ(place_under({{"PMI_RANK", "1"},
                         {"PMI_SIZE", "4"},
                         {"SLURM_JOB_NODELIST", "n[1-4]"},
                         {"MASTER_ADDR", "old"}}),
            "1 of 4 at n1");
  EXPECT_EQ(place_under({{"OMPI_COMM_WORLD_RANK", "1"},
                         {"OMPI_COMM_WORLD_SIZE", "4"},
                         {"OMPI_MCA_orte_hnp_uri", "31.0;tcp://192.0.2.9:3435"},
                         {"MASTER_ADDR", "old"}}),
            "1 of 4 at 192.0.2.9");
  EXPECT_EQ(place_under({{"PMI_RANK", "1"}, {"PMI_SIZE", "4"}, {"MASTER_ADDR", "m"}}),
            "1 of 4 at m");
}

TEST(Launcher, SaysWhatIsMissing) {
  EXPECT_NE(place_under({}).find("--hosts"), std::string::npos);
  EXPECT_EQ(place_under({{"JOB_COMPLETION_INDEX", "2"}}), "give --ranks N");
  EXPECT_EQ(place_under({{"PMI_RANK", "1"}, {"PMI_SIZE", "4"}}), "give --root HOST");
  EXPECT_TRUE(
      place_under({{"RANK", "2"}, {"WORLD_SIZE", "2"}}).starts_with("--rank counts from 0"));
  EXPECT_TRUE(place_under({{"RANK", "2x"}, {"WORLD_SIZE", "4"}}).starts_with("unset it"));
}

}  // namespace
}  // namespace rdmascope
