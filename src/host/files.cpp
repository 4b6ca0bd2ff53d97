#include "host/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>

#include <array>
#include <cstdio>
#include <filesystem>

#include "base/error.h"

namespace rdmascope::host {
namespace {

namespace fs = std::filesystem;

Error write_error(const std::string& path, const char* call, FaultKind kind = FaultKind::failed) {
  const int error_number = errno;
  Fault fault = call_fault("could not write " + path, call, error_number);
  fault.kind = kind;
  fault.cause = "its folder is missing, full or read-only, or this user may not write there";
  fault.remedy = "name a file in a folder that you can write to";
  return Error(fault);
}

Error standard_output_error(int error_number) {
  Fault fault = call_fault("could not write standard output", "write", error_number);
  if (error_number == 0) fault.status.clear();
  const bool is_closed = error_number == EPIPE || error_number == EBADF;
  fault.cause =
      is_closed ? "it is closed, or its reader has left" : "its disk is full, or has failed";
  fault.remedy = "send it elsewhere, or give --quiet where the command has it";
  return Error(fault);
}

// stdio keeps no errno from an earlier write. 0 if the descriptor does not show the reason.
int why_standard_output_fails() {
  if ((fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY) return EBADF;
  pollfd output{STDOUT_FILENO, 0, 0};
  return poll(&output, 1, 0) > 0 ? EPIPE : 0;
}

// A device, a pipe or an open descriptor is written in place: a rename would replace it.
bool is_stream(const std::string& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored) || path.starts_with("/dev/std") ||
         path.starts_with("/dev/fd/");
}

bool write_all(int descriptor, std::string_view contents) {
  while (!contents.empty()) {
    const ssize_t written = write(descriptor, contents.data(), contents.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) contents.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

/// A new file beside the target, removed again unless it takes the target's place.
class Draft {
 public:
  explicit Draft(const std::string& path) {
    std::error_code error;
    target_ = fs::canonical(path, error);  // write through a link, not over it
    if (error) target_ = path;
    name_ = fmt::format("{}.{}.tmp", target_, getpid());
    file_ = Descriptor(open(name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  }
  ~Draft() {
    if (file_) unlink(name_.c_str());
  }

  bool opened() const { return static_cast<bool>(file_); }

  /// With `older`, the target takes that name.
  bool publish(std::string_view contents, const std::string& older = "") {
    if (struct stat old{}; stat(target_.c_str(), &old) == 0)
      fchmod(file_.get(), old.st_mode & 0777);
    return write_all(file_.get(), contents) && fsync(file_.get()) == 0 &&
           (older.empty() || rename(target_.c_str(), older.c_str()) == 0) &&
           rename(name_.c_str(), target_.c_str()) == 0;
  }

 private:
  std::string target_;
  std::string name_;
  Descriptor file_;
};

}  // namespace

std::string read_file(const std::string& path, const std::string& remedy, uint64_t most_bytes,
                      const std::string& kind) {
  const auto refusal = [&](const char* call) {
    const int error_number = errno;
    return usage_error(call_fault("could not read " + kind + path, call, error_number).headline(),
                       remedy);
  };
  const auto require_within_limit = [&](uint64_t bytes) {
    if (bytes <= most_bytes) return;
    throw usage_error(kind + path + " is larger than the limit of " + format_size(most_bytes),
                      remedy);
  };
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw refusal("open");
  struct stat status {};
  if (fstat(file.get(), &status) != 0) throw refusal("fstat");
  if (S_ISDIR(status.st_mode)) throw usage_error(kind + path + " is a folder", remedy);
  require_within_limit(static_cast<uint64_t>(status.st_size));
  std::string text;
  std::array<char, 64 * kKiB> block{};
  while (const ssize_t length = read(file.get(), block.data(), block.size())) {
    if (length < 0) throw refusal("read");
    require_within_limit(text.size() + static_cast<size_t>(length));
    text.append(block.data(), static_cast<size_t>(length));
  }
  return text;
}

void check_writable(const std::string& path, std::string_view option) {
  if (path == "-") return;
  const std::string named = fmt::format("{} for --{}", path, option);
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    throw usage_error("could not write " + named + ": it is a folder", "name a file in it");
  }
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) {
    throw write_error(named, "access", FaultKind::usage);
  }
  if (!is_stream(path) && !Draft(path).opened()) throw write_error(named, "open", FaultKind::usage);
}

bool is_replaced_whole(const std::string& path) {
  return !path.empty() && path != "-" && !is_stream(path);
}

void write_file(const std::string& path, std::string_view contents) {
  if (!is_replaced_whole(path)) return Appender(path).write(contents);
  Draft draft(path);
  if (!draft.opened() || !draft.publish(contents)) throw write_error(path, "write");
}

void move_contents(const std::string& path, const std::string& new_path) {
  Draft empty(path);
  if (!empty.opened() || !empty.publish("", new_path)) throw write_error(new_path, "rename");
}

void Appender::write(std::string_view contents) {
  if (path_ == "-") {
    std::fflush(stdout);
    if (!write_all(STDOUT_FILENO, contents)) throw standard_output_error(errno);
    return;
  }
  if (!file_) file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!file_ || !write_all(file_.get(), contents)) throw write_error(path_, "write");
}

void reserve_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // It takes the lowest free number, and a write to it still fails.
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);  // NOLINT(android-cloexec-open)
  }
}

void check_standard_output() {
  if (std::fflush(stdout) != 0) throw standard_output_error(errno);
  if (std::ferror(stdout) != 0) throw standard_output_error(why_standard_output_fails());
}

}  // namespace rdmascope::host
