/* DPDK's trace points. trace_points.c reads this in another way, to register them. */
#pragma once

#include <rte_trace_point.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TERN_REQUEST_POINT(name)                                                               \
  RTE_TRACE_POINT(                                                                             \
      name,                                                                                    \
      RTE_TRACE_POINT_ARGS(uint16_t worker, const char* kind, uint64_t user, uint64_t request, \
                           uint64_t peer, uint64_t tag, uint64_t length, const char* status),  \
      rte_trace_point_emit_u16(worker);                                                        \
      rte_trace_point_emit_string(kind); rte_trace_point_emit_u64(user);                       \
      rte_trace_point_emit_u64(request); rte_trace_point_emit_u64(peer);                       \
      rte_trace_point_emit_u64(tag); rte_trace_point_emit_u64(length);                         \
      rte_trace_point_emit_string(status);)

#define TERN_PEER_POINT(name, emit, type, detail)                                          \
  RTE_TRACE_POINT(name, RTE_TRACE_POINT_ARGS(uint16_t worker, uint64_t peer, type detail), \
                  rte_trace_point_emit_u16(worker);                                        \
                  rte_trace_point_emit_u64(peer); emit(detail);)

TERN_REQUEST_POINT(trace_tern_post)
TERN_REQUEST_POINT(trace_tern_cancel)
TERN_REQUEST_POINT(trace_tern_complete)
TERN_REQUEST_POINT(trace_tern_arrive)
TERN_PEER_POINT(trace_tern_up, rte_trace_point_emit_string, const char*, address)
TERN_PEER_POINT(trace_tern_down, rte_trace_point_emit_string, const char*, cause)
TERN_PEER_POINT(trace_tern_resend, rte_trace_point_emit_u32, uint32_t, frame)

#ifdef __cplusplus
}
#endif
