#include "datapath/completion_fault.h"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>

#include "base/units.h"

namespace rdmascope::datapath {
namespace {

struct Meaning {
  const char* cause = "";
  const char* remedy = "";
  Symptom symptom = Symptom::none;
};

Meaning meaning_of(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_RETRY_EXC_ERR:
    case IBV_WC_RESP_TIMEOUT_ERR: return {.symptom = Symptom::no_answer};
    case IBV_WC_RNR_RETRY_EXC_ERR:
      return {"the peer had no receive posted", "give the peer a CPU of its own, or send fewer"};
    case IBV_WC_WR_FLUSH_ERR:
      return {"the queue pair had already failed: the peer hung up, or the device was reset",
              "read the peer's error, and dmesg", Symptom::connection_ended};
    case IBV_WC_LOC_LEN_ERR:
      return {"a message was longer than its buffer, or than the port carries",
              "use the same size on both ends, or a smaller one"};
    case IBV_WC_LOC_PROT_ERR:
    case IBV_WC_LOC_ACCESS_ERR:
      return {"the device could not reach this end's registered memory",
              "look in dmesg for IOMMU faults; try without --odp"};
    case IBV_WC_REM_ACCESS_ERR:
      return {"the peer refused access to its memory: the region is gone, or does not allow it",
              "read the peer's error, and its dmesg"};
    case IBV_WC_REM_INV_REQ_ERR:
      return {
          "the peer found the request invalid: too long for its buffer, cut for another MTU, "
          "or an operation that it lacks",
          "compare the two ends' MTUs and limits in rdmascope devices"};
    case IBV_WC_REM_OP_ERR:
    case IBV_WC_REM_ABORT_ERR:
      return {"the peer's device could not carry the request out",
              "read the peer's error, and its dmesg"};
    case IBV_WC_BAD_RESP_ERR:
      return {"the peer's answer did not fit the request",
              "look for damaged packets on the path, and compare the two ends' MTUs"};
    default:
      return {"the device or its driver refused the work request",
              "read dmesg; give the vendor's code to the adapter's maker"};
  }
}

int error_number_for(ibv_wc_status status) {
  if (status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_INV_REQ_ERR ||
      status == IBV_WC_REM_OP_ERR)
    return EREMOTEIO;
  return status == IBV_WC_RETRY_EXC_ERR ? ETIMEDOUT : 0;
}

}  // namespace

Fault completion_fault(const ibv_wc& completion, std::string_view work) {
  std::string status = fmt::format("{}, status {}", ibv_wc_status_str(completion.status),
                                   static_cast<int>(completion.status));
  if (completion.vendor_err != 0) status += fmt::format(", vendor's {:#x}", completion.vendor_err);
  const Meaning meaning = meaning_of(completion.status);
  return {.message = fmt::format("{} failed", work),
          .call = calls::kPollCq.name,
          .call_kind = calls::kPollCq.kind,
          .status = std::move(status),
          .error_number = error_number_for(completion.status),
          .cause = meaning.cause,
          .remedy = meaning.remedy,
          .symptom = meaning.symptom};
}

Fault silence_fault(std::string_view awaited, Duration waited) {
  return {.message = fmt::format("no {} came for {}", awaited, format_time(nanoseconds(waited))),
          .call = calls::kPollCq.name,
          .call_kind = calls::kPollCq.kind,
          .status = "timed out",
          .error_number = ETIMEDOUT,
          .symptom = Symptom::no_answer};
}

std::vector<std::string> take_async_events(ibv_context& context) {
  constexpr int kMostEvents = 10'000;
  std::vector<std::string> names;
  pollfd waiting{context.async_fd, POLLIN, 0};
  ibv_async_event event{};
  for (int taken = 0; taken < kMostEvents && poll(&waiting, 1, 0) > 0 &&
                      ibv_get_async_event(&context, &event) == 0;
       ++taken) {
    const char* name = ibv_event_type_str(event.event_type);
    ibv_ack_async_event(&event);
    if (std::ranges::count(names, name) == 0) names.emplace_back(name);
  }
  return names;
}

}  // namespace rdmascope::datapath
