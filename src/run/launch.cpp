#include "run/launch.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <utility>

#include "base/text.h"
#include "base/units.h"
#include "run/program_copy.h"

namespace rdmascope {
namespace {

/// Each ssh takes CPU time and memory while it logs in.
constexpr size_t kMostStartingAtOnce = 128;
constexpr Duration kBetweenHeartbeats = 1s;
constexpr Duration kShortestSilence = 30s;
constexpr Duration kLongestCopy = 10min;
constexpr size_t kOutputKept = 4 * kKiB;

void require_plain_name(const std::string& name, std::string_view allowed_signs) {
  const auto is_plain = [&](unsigned char letter) {
    return std::isalnum(letter) != 0 || allowed_signs.find(static_cast<char>(letter)) != name.npos;
  };
  if (std::ranges::all_of(name, is_plain) && !name.starts_with('-')) return;
  throw usage_error(
      fmt::format("--launch cannot take \"{}\" for a name", printable(name.substr(0, 80))),
      "write hosts as node7 or admin@node7: letters, digits, dots and dashes");
}

std::string quoted_for_a_shell(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

std::string remote_command(const LaunchOptions& options, size_t program_size) {
  const std::string program = quoted_for_a_shell(
      options.remote_program.empty() ? std::filesystem::read_symlink("/proc/self/exe").string()
                                     : options.remote_program);
  if (!options.copy_program) return "exec " + program + " serve --launched";
  return fmt::format("exec sh -c {} sh {}",
                     quoted_for_a_shell(receiving_script(program_size, kLongestCopy)), program);
}

// Only --launch itself is shell text. The host is an argument of that shell.
std::vector<std::string> launch_words(const LaunchOptions& options, const LaunchTarget& target,
                                      const std::string& command) {
  return {"/bin/sh",
          "-c",
          "exec " + options.launch + " \"$@\"",
          "sh",
          (target.user.empty() ? "" : target.user + "@") + target.address.host,
          command};
}

int become_launcher(const std::vector<std::string>& words, const Descriptor& streams) {
  // Away from the terminal, Ctrl-C leaves it time to report, and no prompt can wait for ever.
  setsid();
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(streams.get(), stream);
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  execv(arguments[0], arguments.data());
  return 127;
}

std::pair<Descriptor, Descriptor> blocking_socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw call_error("could not start a launcher", "socketpair");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

/// How many bytes it has taken.
size_t write_to_launcher(const Descriptor& streams, std::string_view text) {
  const ssize_t count = send(streams.get(), text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  return count < 0 ? 0 : static_cast<size_t>(count);
}

/// Keeps the end of it. False once the launcher has hung up.
bool read_from_launcher(const Descriptor& streams, std::string& output) {
  std::array<char, kOutputKept> bytes{};
  const ssize_t count = recv(streams.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
  if (count <= 0) return count < 0 && (errno == EAGAIN || errno == EINTR);
  output.erase(0, output.size() - std::min(output.size(), kOutputKept));
  output.append(bytes.data(), static_cast<size_t>(count));
  return true;
}

// A login may print anything before it.
std::optional<uint16_t> announced_port(std::string_view output) {
  const size_t marker = output.find(kListensMarker);
  const size_t end = output.find('\n', marker);
  if (end == output.npos) return {};
  return parse_plain<uint16_t>(trim(output.substr(0, end).substr(marker + kListensMarker.size())));
}

std::string last_lines_of(const std::string& output) {
  constexpr size_t kMostLines = 3;
  std::vector<std::string> lines = split(output, '\n');
  std::erase_if(lines, [](const std::string& line) {
    return line.empty() || line == kLackingMarker || line == kReadyMarker;
  });
  const size_t shown = std::min(lines.size(), kMostLines);
  return printable(
      fmt::format("{:.400}", fmt::format("{}", fmt::join(std::span(lines).last(shown), " / "))));
}

}  // namespace

LaunchTarget parse_launch_target(std::string_view text, uint16_t default_port) {
  const size_t at = text.find('@');
  if (at == text.npos) return {host::parse_peer(text, default_port)};
  return {host::parse_peer(text.substr(at + 1), default_port), std::string(text.substr(0, at))};
}

LaunchedServers::Launcher::Launcher(size_t its_target, const std::vector<std::string>& words,
                                    Duration start_timeout)
    : target(its_target),
      deadline(Deadline::after(start_timeout)),
      streams(blocking_socket_pair()),
      process([&] { return become_launcher(words, streams.second); }) {
  streams.second.reset();
}

LaunchedServers::LaunchedServers(const LaunchOptions& options,
                                 const std::vector<LaunchTarget>& targets,
                                 const Json& local_parameters, Duration timeout,
                                 const Interrupt& interrupt) {
  for (const LaunchTarget& target : targets) {
    require_plain_name(target.address.host, ".-_:%");
    require_plain_name(target.user, ".-_");
    starts_.push_back({target.address});
  }
  if (options.copy_program) program_ = read_own_program();
  const std::string command = remote_command(options, program_.size());
  const Stop stop(interrupt);
  std::list<Launcher> starting;
  for (size_t next = 0; next < targets.size() || !starting.empty();) {
    for (; next < targets.size() && starting.size() < kMostStartingAtOnce; ++next) {
      Launcher& launcher =
          starting.emplace_back(next, launch_words(options, targets[next], command),
                                options.start_timeout.value_or(timeout));
      const Json orders{{"token", token_.secret},
                        {"port", targets[next].address.port},
                        {"local_parameters", local_parameters},
                        {"silence_ns", nanoseconds(std::max(kShortestSilence, 2 * timeout))}};
      launcher.orders = orders.dump() + '\n';
    }
    stop.sleep_until(Deadline::after(2ms));
    for (auto launcher = starting.begin(); launcher != starting.end();) {
      const auto current = launcher++;
      if (!has_answered(*current, options.launch)) continue;
      if (starts_[current->target].failure) {
        starting.erase(current);
      } else {
        running_.splice(running_.end(), starting, current);
      }
    }
    keep_alive();
  }
  heartbeats_ = std::jthread([this] {
    const Stop never(Interrupt::never());
    while (!never.wait_for(ending_.get(), next_heartbeat_)) keep_alive();
  });
}

void LaunchedServers::feed(Launcher& launcher) const {
  const auto has_said = [&](std::string_view marker) {
    return launcher.output.find(marker) != std::string::npos;
  };
  if (launcher.orders.empty()) return;
  if (program_.empty() || has_said(kReadyMarker)) {
    write_to_launcher(launcher.streams.first, std::exchange(launcher.orders, ""));
  } else if (has_said(kLackingMarker)) {
    const size_t taken = write_to_launcher(
        launcher.streams.first, std::string_view(program_).substr(launcher.bytes_copied));
    launcher.bytes_copied += taken;
    // Many copies share this host's link, so only one that stands still is late.
    if (taken > 0) launcher.deadline = Deadline::after(launcher.deadline.wait());
  }
}

bool LaunchedServers::has_answered(Launcher& launcher, const std::string& command) {
  Start& start = starts_[launcher.target];
  const bool is_open = read_from_launcher(launcher.streams.first, launcher.output);
  feed(launcher);
  if (const auto port = announced_port(launcher.output)) {
    start.address.port = *port;
    return true;
  }
  if (is_open && !launcher.deadline.expired()) return false;
  const auto status = launcher.process.wait(Deadline::after(is_open ? 0ms : 100ms));
  const std::string said = last_lines_of(launcher.output);
  const std::string ending =
      status && WIFEXITED(*status)
          ? fmt::format("it exited with {}", WEXITSTATUS(*status))
          : "no server came up within " + format_duration(launcher.deadline.wait());
  start.failure = control_fault(
      {.message = "could not start a server on " + start.address.host,
       .call = "--launch",
       .status = ending,
       .cause = said.empty() ? "the launcher printed nothing" : "the launcher said: " + said,
       .remedy =
           launcher.bytes_copied > 0
               ? "the copy must run there, as the portable build does on any host with "
                 "libibverbs and librdmacm; --start-timeout allows more time"
               : fmt::format("see that \"{} HOST true\" works without a prompt; --remote-program "
                             "says where rdmascope is there, --copy-program sends it, and "
                             "--start-timeout allows more time",
                             command)});
  return true;
}

void LaunchedServers::keep_alive() {
  if (!next_heartbeat_.expired()) return;
  next_heartbeat_ = Deadline::after(kBetweenHeartbeats);
  for (Launcher& launcher : running_) {
    write_to_launcher(launcher.streams.first, "\n");
    read_from_launcher(launcher.streams.first, launcher.output);
  }
}

LaunchedServers::~LaunchedServers() {
  raise_event(ending_.get());
  if (heartbeats_.joinable()) heartbeats_.join();
  for (const Launcher& launcher : running_) shutdown(launcher.streams.first.get(), SHUT_WR);
  const Deadline deadline = Deadline::after(700ms);
  for (Launcher& launcher : running_) launcher.process.wait(deadline);
}

}  // namespace rdmascope
