#pragma once

#include "objects.h"

/// As on hardware, a WQE runs only once its doorbell has been written to the UAR.
namespace rdmascope::adapter {

/// Takes the doorbells out of the page. Returns whether there was one.
bool answer_doorbells(Uar& uar);

/// For a QP whose program has stopped posting: a WQE that was never rung for is a violation.
void check_all_was_rung(Qp& qp);

}  // namespace rdmascope::adapter
