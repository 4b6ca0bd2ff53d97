// The fake libpmix, whose file is a link to the test device. Its job has two ranks, from host1 on.

#include <cstdint>
#include <string_view>

#include "intercept.h"

// NOLINTBEGIN(readability-identifier-naming): the standard's names
namespace rdmascope::test_device {

struct PmixValue {
  uint16_t type;
  union {
    const char* text;
    uint32_t number;
  };
};

INTERPOSE int PMIx_Init(void* /*process*/, void* /*info*/, size_t /*count*/) { return 0; }
INTERPOSE int PMIx_Finalize(void* /*info*/, size_t /*count*/) { return 0; }
INTERPOSE int PMIx_Get(const void* /*process*/, const char* key, void* /*info*/, size_t /*count*/,
                       PmixValue** value) {
  static PmixValue first_host{.type = 3, .text = "host1"};
  static PmixValue ranks{.type = 14, .number = 2};
  *value = std::string_view(key) == "pmix.hname" ? &first_host : &ranks;
  return 0;
}

}  // namespace rdmascope::test_device
// NOLINTEND(readability-identifier-naming)
