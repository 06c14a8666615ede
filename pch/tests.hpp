#include <gmock/gmock.h>

#include "library.hpp"
