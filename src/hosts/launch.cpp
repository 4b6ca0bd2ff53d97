#include "hosts/launch.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "agent/server.h"
#include "base/text.h"
#include "base/units.h"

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

// How --copy-program brings this program to a host that lacks it. A shell runs there first, and
// talks over the launcher's standard streams before the server gets them:
//
//     out: rdmascope-lacking     only if it does
//     in:  the program's bytes   likewise
//     out: rdmascope-ready

constexpr std::string_view kLackingMarker = "rdmascope-lacking";
constexpr std::string_view kReadyMarker = "rdmascope-ready";

std::string read_own_program() {
  std::ostringstream bytes;
  if (!(bytes << std::ifstream("/proc/self/exe", std::ios::binary).rdbuf()))
    throw call_error("could not read this program's own file", "open");
  return std::move(bytes).str();
}

std::string digest_of(std::string_view bytes) {
  std::array<unsigned char, 32> digest{};
  EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, EVP_sha256(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

// The scripts are one line for sh, and take the program's usual path as $1. They have no newline
// and no exclamation mark, which a csh login would not pass on.

// Whoever else owns a file there, in /tmp say, could make it any program.
std::string trust_script() {
  struct stat own {};
  stat("/proc/self/exe", &own);
  return fmt::format(R"sh(usual=$(command -v "$1"); trusted() {{ [ -O "$usual" ] || )sh"
                     R"sh(case $(stat -Lc %u "$usual") in 0|{}) true;; *) false;; esac; }}; )sh",
                     own.st_uid);
}

// It starts the server from the usual path if that is the same program, or else from a copy. That
// loses its name before it is filled, so that no signal can leave it behind; the trap is for NFS.
// The markers are put together as it runs, since ssh -v prints the script. Where /tmp is noexec, -x
// is false.
std::string receiving_script(std::string_view program) {
  return fmt::format(
      R"sh(say() {{ echo; echo "rdmascope-$1"; }}; )sh"
      R"sh([ -x "$usual" ] && trusted && sha256sum <"$usual" | grep -q {2} && )sh"
      R"sh(say ready && exec "$usual" serve --launched; )sh"
      R"sh(folder=; trap "rm -rf \"\$folder\"" EXIT; trap "exit 1" HUP INT PIPE TERM; )sh"
      R"sh(for base in "${{TMPDIR:-/tmp}}" "$HOME"; do )sh"
      R"sh(rm -rf "$folder"; folder=$(mktemp -d "$base/rdmascope.XXXXXX") || continue; )sh"
      R"sh(copy=$folder/rdmascope; touch "$copy"; chmod 700 "$copy"; [ -x "$copy" ] && break; )sh"
      R"sh(done; [ -x "$copy" ] || {{ echo no folder here may hold a program; exit 1; }}; )sh"
      R"sh(exec 4>"$copy" 5<"$copy"; rm -rf "$folder" 2>/dev/null; copy=/proc/self/fd/5; )sh"
      R"sh(say lacking; timeout {1} head -c {0} >&4; exec 4>&-; )sh"
      R"sh([ $(wc -c <"$copy") = {0} ] || {{ echo the copy was cut short; exit 1; }}; )sh"
      R"sh(say ready; "$copy" serve --launched)sh",
      program.size(), kLongestCopy / 1s, digest_of(program));
}

std::string remote_command(const LaunchOptions& options, std::string_view own_program) {
  const std::string program = quoted_for_a_shell(
      options.remote_program.empty() ? std::filesystem::read_symlink("/proc/self/exe").string()
                                     : options.remote_program);
  if (!options.copy_program && !options.remote_program.empty())
    return "exec " + program + " serve --launched";
  const std::string script =
      options.copy_program
          ? receiving_script(own_program)
          : R"sh([ -x "$usual" ] && { trusted || { echo "$1" belongs to another user; exit 1; }; }; )sh"
            R"sh(exec "$1" serve --launched)sh";
  return fmt::format("exec sh -c {} sh {}", quoted_for_a_shell(trust_script() + script), program);
}

// Only --launch itself is shell text. The host is an argument of that shell, which stays to end the
// launcher's whole group if this process dies.
std::vector<std::string> launch_words(const LaunchOptions& options, const host::ListedHost& target,
                                      const std::string& command) {
  return {"/bin/sh",
          "-c",
          "exec 3<&0; trap 'kill -KILL 0' TERM; { exec " + options.launch +
              " \"$@\"; } <&3 3<&- & wait $!",
          "sh",
          (target.user.empty() ? "" : target.user + "@") + target.address.host,
          command};
}

int become_launcher(const std::vector<std::string>& words, const Descriptor& streams) {
  // Away from the terminal, Ctrl-C leaves it time to report, and no prompt can wait for ever.
  setsid();
  for (const char* invites_askpass : {"DISPLAY", "WAYLAND_DISPLAY"}) unsetenv(invites_askpass);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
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

// Another port asks for another server on a host, and so does another loopback address.
std::string place_of(const host::HostAndPort& target) {
  const bool is_made_up = target.host.starts_with("127.") && target.host != "127.0.0.1";
  return is_made_up ? target.text() : std::to_string(target.port);
}

// A login may print anything before it.
bool take_announcement(std::string_view output, host::ListedHost& server) {
  const size_t marker = output.find(agent::kListensMarker);
  const size_t end = output.find('\n', marker);
  if (end == output.npos) return false;
  const std::vector<std::string> words =
      split(trim(output.substr(0, end).substr(marker + agent::kListensMarker.size())), ' ');
  const auto port = parse_plain<uint16_t>(words.front());
  if (port) server = {.address = {server.address.host, *port}, .announced = words.back()};
  return port.has_value();
}

// Past MaxStartups, sshd hangs up before it has said who it is.
bool was_turned_away(std::string_view output) {
  return output.find("_exchange_identification: ") != output.npos;
}

// A launcher may echo its input, whole or cut.
std::string without_secret(const std::string& output, std::string_view secret) {
  constexpr size_t kShortestPiece = 6;
  std::string masked = output;
  for (size_t at = 0; at + kShortestPiece <= output.size(); ++at) {
    if (secret.find(output.substr(at, kShortestPiece)) != secret.npos)
      masked.replace(at, kShortestPiece, kShortestPiece, '*');
  }
  return masked;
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

LaunchedServers::Launcher::Launcher(size_t its_target, const std::vector<std::string>& words,
                                    Duration start_timeout)
    : target(its_target),
      deadline(Deadline::after(start_timeout)),
      streams(blocking_socket_pair()),
      process([&] { return become_launcher(words, streams.second); }) {
  streams.second.reset();
}

LaunchedServers::Launcher::~Launcher() {
  kill(-process.pid(), SIGKILL);
  const Deadline deadline = Deadline::after(1s);
  process.wait(deadline);
  while (waitpid(-process.pid(), nullptr, WNOHANG) >= 0 && !deadline.expired())
    std::this_thread::sleep_for(100us);
}

LaunchedServers::LaunchedServers(const LaunchOptions& options,
                                 const std::vector<host::ListedHost>& targets,
                                 const Json& local_parameters, Duration timeout,
                                 const Interrupt& interrupt) {
  for (const host::ListedHost& target : targets) {
    require_plain_name(target.address.host, ".-_:%");
    require_plain_name(target.user, ".-_");
    starts_.push_back({{target.address}});
  }
  // A container's first process may never collect a launcher's orphans.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (options.copy_program) program_ = read_own_program();
  const std::string command = remote_command(options, program_);
  const Stop stop(interrupt);
  std::list<Launcher> starting;
  const Duration start_timeout = options.start_timeout.value_or(timeout);
  std::multimap<std::chrono::steady_clock::time_point, size_t> due;
  for (size_t target = 0; target < targets.size(); ++target) due.insert({{}, target});
  std::map<size_t, Deadline> turned_away;
  while (!due.empty() || !starting.empty()) {
    const auto now = std::chrono::steady_clock::now();
    while (!due.empty() && due.begin()->first <= now && starting.size() < kMostStartingAtOnce) {
      const size_t next = due.extract(due.begin()).mapped();
      Launcher& launcher =
          starting.emplace_back(next, launch_words(options, targets[next], command), start_timeout);
      const agent::LaunchOrders orders{token_.secret, targets[next].address.port, local_parameters,
                                       std::max(kShortestSilence, 2 * timeout),
                                       place_of(targets[next].address)};
      launcher.orders = encode(orders).dump() + '\n';
    }
    stop.sleep_until(Deadline::after(2ms));
    for (auto launcher = starting.begin(); launcher != starting.end();) {
      const auto current = launcher++;
      if (!has_answered(*current, options.launch)) continue;
      std::optional<Fault>& failure = starts_[current->target].failure;
      if (!failure) {
        running_.splice(running_.end(), starting, current);
        continue;
      }
      if (was_turned_away(current->output)) {
        const Deadline last = turned_away.emplace(current->target, current->deadline).first->second;
        // Ever longer, and for each host a little different.
        const Duration pause = (start_timeout - last.remaining()) / 2 + current->target % 16 * 10ms;
        if (pause < last.remaining()) {
          due.emplace(now + pause, current->target);
          failure.reset();
        }
      }
      starting.erase(current);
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
  if (take_announcement(launcher.output, start.server)) return true;
  if (is_open && !launcher.deadline.expired()) return false;
  const auto status = launcher.process.wait(Deadline::after(is_open ? 0ms : 100ms));
  const std::string said = last_lines_of(without_secret(launcher.output, token_.secret));
  const std::string ending =
      status && WIFEXITED(*status)
          ? fmt::format("it exited with {}", WEXITSTATUS(*status))
          : "no server came up within " + format_duration(launcher.deadline.wait());
  start.failure = control_fault(
      {.message = "could not start a server on " + start.server.address.host,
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
