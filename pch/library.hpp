#include <rte_mbuf.h>

#include "common.hpp"
