#include "doctor/metrics.h"

namespace rdmascope::doctor {

const result::Declaration kDeclared{.metrics = {&kLargestMessageBytes}};

}  // namespace rdmascope::doctor
