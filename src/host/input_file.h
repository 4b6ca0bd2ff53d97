#pragma once

#include "host/files.h"
