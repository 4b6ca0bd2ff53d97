#include "base/error.h"

#include <algorithm>
#include <new>
#include <system_error>
#include <utility>

#include "base/json.h"

namespace rdmascope {

std::string Fault::headline() const {
  if (call.empty() && status.empty()) return message;
  const char* separator = call.empty() || status.empty() ? "" : ": ";
  return message + " (" + call + separator + status + ")";
}

void Fault::after_decoding() {
  is_fatal = step == kControlStep || step == kDeviceStep;
  is_relayed = true;
}

Fault call_fault(std::string message, Call call, int error_number) {
  return {.kind = error_number == EOPNOTSUPP ? FaultKind::unsupported : FaultKind::failed,
          .message = std::move(message),
          .call = call.name,
          .call_kind = call.kind,
          .status = std::generic_category().message(error_number),
          .error_number = error_number};
}

Error call_error(std::string message, Call call, int error_number) {
  return Error(call_fault(std::move(message), call, error_number));
}

Error usage_error(std::string message, std::string remedy) {
  return Error(
      {.kind = FaultKind::usage, .message = std::move(message), .remedy = std::move(remedy)});
}

Error unsupported_error(std::string message, std::string cause, std::string remedy) {
  return Error({.kind = FaultKind::unsupported,
                .message = std::move(message),
                .cause = std::move(cause),
                .remedy = std::move(remedy)});
}

Error protocol_error(std::string what) {
  return Error({.message = "the peer sent something that does not fit this run",
                .cause = std::move(what),
                .remedy = kSameVersion});
}

Fault control_fault(Fault fault) {
  fault.step = kControlStep;
  fault.is_fatal = true;
  return fault;
}

bool has_timeout(const std::vector<Fault>& faults) {
  return std::ranges::any_of(faults, &Fault::is_own_timeout);
}

Fault current_fault() {
  try {
    throw;
  } catch (const Error& error) {
    return error.fault();
  } catch (const std::bad_alloc&) {
    return call_fault("ran out of memory", "malloc", ENOMEM);
  } catch (const std::system_error& error) {
    return call_fault(error.what(), {"", CallKind::starts_task}, error.code().value());
  } catch (const Json::exception& error) {
    return {.message = "a message or a file is not as expected",
            .cause = error.what(),
            .remedy = "use the same version of rdmascope everywhere"};
  } catch (const std::exception& error) {
    return {.message = error.what(),
            .cause = "a fault in rdmascope itself",
            .remedy = "report it, with the command line"};
  }
}

}  // namespace rdmascope

CODEC(, rdmascope::Fault);
