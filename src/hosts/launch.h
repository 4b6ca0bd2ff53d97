#pragma once

#include <list>
#include <thread>

#include "host/host_list.h"
#include "host/process.h"
#include "options/table.h"
#include "wire/token.h"

namespace rdmascope {

// Servers that a command starts for itself, as agent/server.h has it.

/// They are never read from a plan, since a file must not make the program run commands.
struct LaunchOptions {
  std::string launch;
  std::string remote_program;
  bool copy_program = false;
  std::optional<Duration> start_timeout;

  void describe(options::Table& table) {
    table.text("launch", "COMMAND", launch,
               "start the servers with this, such as ssh, and end them afterwards");
    table.text("remote-program", "PATH", remote_program,
               "where rdmascope is on the other hosts; by default where it is on this one");
    table.flag("copy-program", copy_program,
               "with --launch, send a temporary copy of this program to the hosts that lack this "
               "very one");
    table
        .duration("start-timeout", start_timeout,
                  "the longest wait for another host's process to start; by default --timeout")
        .range(nanoseconds(10ms), nanoseconds(24h));
  }
  void check() const {
    if (copy_program && launch.empty())
      throw usage_error("--copy-program needs --launch", "add --launch ssh, or leave it out");
  }
};

class LaunchedServers {
 public:
  struct Start {
    /// With the port that it has taken.
    host::ListedHost server;
    std::optional<Fault> failure;
  };

  /// Returns once each has started or failed. Throws a usage error for a name that could be more
  /// than a name, before it starts any, and throws when it is interrupted.
  LaunchedServers(const LaunchOptions& options, const std::vector<host::ListedHost>& targets,
                  const Json& local_parameters, Duration timeout, const Interrupt& interrupt);
  ~LaunchedServers();

  /// In the order of the targets.
  const std::vector<Start>& starts() const { return starts_; }
  const wire::Token& token() const { return token_; }

 private:
  struct Launcher {
    Launcher(size_t its_target, const std::vector<std::string>& words, Duration start_timeout);
    /// Ends all that it has started too.
    ~Launcher();

    size_t target;
    Deadline deadline;
    std::pair<Descriptor, Descriptor> streams;  // this process's end, and the launcher's
    host::Child process;
    /// The end of what it has printed.
    std::string output;
    /// Empty once they are sent.
    std::string orders;
    size_t bytes_copied = 0;
  };

  void feed(Launcher& launcher) const;
  bool has_answered(Launcher& launcher, const std::string& command);
  void keep_alive();

  wire::Token token_{wire::make_challenge()};
  /// Empty without --copy-program.
  std::string program_;
  std::vector<Start> starts_;
  std::list<Launcher> running_;
  Deadline next_heartbeat_ = Deadline::after(0s);
  Descriptor ending_ = make_event();
  std::jthread heartbeats_;
};

}  // namespace rdmascope
