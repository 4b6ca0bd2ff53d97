#pragma once

#include "mesh/figure.h"
#include "mesh/launcher.h"
#include "mesh/mesh_options.h"
#include "mesh/roster.h"
#include "options/command.h"
#include "report/output.h"

namespace rdmascope::app {

/// Where the members come from, and what they run.
struct MeshCommandOptions {
  std::string benchmark = "connect";
  std::string hosts;
  mesh::GivenPlace place;
  std::optional<uint16_t> port;
  uint32_t repeat = 1;
  std::string token_file;
  std::string device;

  void describe(options::Table& table) {
    table.text("benchmark", "NAME", benchmark, "connect, latency, bandwidth or check");
    table.text("hosts", "FILE", hosts, "drive the servers on these hosts, in place of a launcher");
    table.text("root", "HOST", place.root, "where rank 0 is, if the launcher does not say");
    table.count("rank", place.rank, "this process's rank, if no launcher says");
    table.count("ranks", place.ranks, "how many ranks there are, if no launcher says").at_least(1);
    table.count("port", port, "the servers' port (7480), or under a launcher the root's (7481)")
        .at_least(1);
    table.count("repeat", repeat, "measure every point this many times").range(1, 100'000);
    table.text("token-file", "FILE", token_file, "the secret that all members share");
    table.text("device", "LIST", device, "use only these devices or ports; by default all");
  }
};

/// The mesh's command line, read and checked.
struct MeshRequest {
  MeshCommandOptions command;
  mesh::MeshOptions mesh;
  report::OutputOptions output;
  const mesh::Figure* figure = nullptr;
  /// Without the options that are local to a host, which stand apart.
  std::vector<Json> points;
  Json local_parameters = Json::object();
  mesh::Invitation invitation;
};

/// Its own, and those of all the benchmarks that it can run.
options::Description describe_mesh_options();
/// Throws a usage error.
MeshRequest read_mesh_request(const options::Settings& settings, const Interrupt& interrupt);

}  // namespace rdmascope::app
