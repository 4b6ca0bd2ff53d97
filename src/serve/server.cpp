#include "serve/server.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <deque>

#include "diagnosis/explain.h"
#include "host/limits.h"
#include "host/process.h"
#include "serve/visit.h"

namespace rdmascope::serve {
namespace {

// A client's next session may arrive a moment before the process of its last one has ended.
constexpr Duration kWaitForSeat = 500ms;
constexpr Duration kTimeToReport = 1500ms;

class Server {
 public:
  Server(Descriptor listener, const Config& config, const Interrupt& interrupt)
      : config_(config),
        ledger_(config.limits),
        room_(std::clamp<uint64_t>(host::open_file_limit() / 4, 1, 256)),
        lobby_(
            std::move(listener), config.token, config.timeout,
            [this](const std::string& name, const Fault& reason) { log_refusal(name, reason); },
            room_),
        stop_(interrupt) {
    for (Account& account : ledger_.accounts()) free_accounts_.push_back(&account);
  }

  bool run() {
    while (!is_closed_ || !seats_.empty()) {
      const Duration pause = seats_.empty() ? 1h : queue_.empty() ? 50ms : 5ms;
      if (auto guest = lobby_.next(Deadline::after(pause), stop_))
        queue_.push_back({std::move(*guest), Deadline::after(kWaitForSeat)});
      seats_.remove_if([this](Seat& seat) { return has_left(seat); });
      seat_guests();
    }
    return went_well_;
  }

  void end_sessions() {
    lobby_.close();
    for (const Seat& seat : seats_) seat.process.signal(SIGTERM);
    const Deadline deadline = Deadline::after(kTimeToReport);
    for (Seat& seat : seats_) seat.process.wait(deadline);
  }

 private:
  struct Waiting {
    control::Guest guest;
    Deadline deadline;
  };
  struct Seat {
    Seat(std::string client, Account& its_account, const std::function<int()>& work)
        : name(std::move(client)), account(its_account), process(work) {}

    std::string name;
    Account& account;
    host::Child process;
    bool was_overdue = false;
  };

  void seat_guests() {
    while (!queue_.empty()) {
      const bool has_seat = !is_closed_ && !free_accounts_.empty();
      if (!has_seat && !is_closed_ && queue_.size() <= room_ && !queue_.front().deadline.expired())
        return;
      control::Guest guest = std::move(queue_.front().guest);
      queue_.pop_front();
      try {
        if (!has_seat) throw Error(no_seat());
        start_session(guest);
      } catch (const std::exception&) {
        const Fault reason = diagnosis::explain(current_fault());
        log_refusal(guest.name, reason);
        control::turn_away(std::move(guest.socket), reason);
      }
    }
  }

  Fault no_seat() const {
    return {
        .message = "the server is busy",
        .cause = is_closed_ ? "it has served its one client (--once)"
                            : fmt::format("it is at its limit of {}",
                                          format_count(config_.limits.sessions, "session")),
        .remedy = is_closed_
                      ? "start rdmascope serve again"
                      : "try again later, or start rdmascope serve with a higher --max-sessions",
        .step = "control"};
  }

  void start_session(control::Guest& guest) {
    Account& account = *free_accounts_.back();
    account.has_asked = false;
    account.overdue = Deadline::after(config_.limits.idle + config_.timeout).moment();
    seats_.emplace_back(guest.name, account, [&] {
      lobby_.close();
      queue_.clear();
      return serve_guest(std::move(guest), config_, ledger_, account) ? 0 : 1;
    });
    free_accounts_.pop_back();
  }

  bool has_left(Seat& seat) {
    const auto status = seat.process.wait(Deadline::after(0s));
    if (!status) {
      const bool is_unwanted = is_closed_ && !seat.account.has_asked;
      seat.was_overdue = std::chrono::steady_clock::now() >= seat.account.overdue.load();
      if (seat.was_overdue || is_unwanted) seat.process.signal(SIGKILL);
      return false;
    }
    if (WIFSIGNALED(*status) && (seat.account.has_asked || !is_closed_))
      config_.log_fault(sudden_end(seat, WTERMSIG(*status)));
    if (seat.account.has_asked && *status != 0) went_well_ = false;
    if (seat.account.has_asked && config_.once) {
      is_closed_ = true;
      lobby_.close();
    }
    seat.account.release();
    free_accounts_.push_back(&seat.account);
    return true;
  }

  static Fault sudden_end(const Seat& seat, int signal) {
    Fault fault{.message = fmt::format("the session of {} ended by a signal ({})", seat.name,
                                       strsignal(signal))};
    if (seat.was_overdue) {
      fault.cause = "it outlasted --max-time or --max-idle, and did not end when told to";
      fault.remedy = "if a call into the device hung, the kernel's log may say why: dmesg";
    } else {
      fault.cause = signal == SIGKILL ? "it was killed, perhaps for lack of memory" : "it crashed";
      fault.remedy = "read the kernel's log: dmesg. The server goes on";
    }
    return fault;
  }

  void log_refusal(const std::string& name, const Fault& reason) const {
    config_.log(fmt::format("{}: refused: {}", name, reason.cause));
  }

  const Config& config_;
  Ledger ledger_;
  size_t room_;
  control::Lobby lobby_;
  Stop stop_;
  std::deque<Waiting> queue_;
  std::list<Seat> seats_;
  std::vector<Account*> free_accounts_;
  bool is_closed_ = false;
  bool went_well_ = true;
};

}  // namespace

bool serve(Descriptor listener, const Config& config, const Interrupt& interrupt) {
  Clock::calibrate();
  Server server(std::move(listener), config, interrupt);
  try {
    return server.run();
  } catch (const std::exception&) {
    server.end_sessions();
    throw;
  }
}

}  // namespace rdmascope::serve
