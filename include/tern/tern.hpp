// Tern: reliable messaging over DPDK ports and kernel UDP. Start with worker.hpp.
#pragma once

#include <tern/address.hpp>
#include <tern/config.hpp>
#include <tern/context.hpp>
#include <tern/counters.hpp>
#include <tern/data.hpp>
#include <tern/eal.hpp>
#include <tern/monitor.hpp>
#include <tern/operations.hpp>
#include <tern/request.hpp>
#include <tern/secret.hpp>
#include <tern/services.hpp>
#include <tern/status.hpp>
#include <tern/worker.hpp>
