/* This must come before the trace points. */
#include <rte_trace_point_register.h>

#include "lcore/monitor/trace_points.h"

RTE_TRACE_POINT_REGISTER(trace_tern_post, lib.tern.request.post)
RTE_TRACE_POINT_REGISTER(trace_tern_cancel, lib.tern.request.cancel)
RTE_TRACE_POINT_REGISTER(trace_tern_complete, lib.tern.request.complete)
RTE_TRACE_POINT_REGISTER(trace_tern_arrive, lib.tern.request.arrive)
RTE_TRACE_POINT_REGISTER(trace_tern_up, lib.tern.peer.up)
RTE_TRACE_POINT_REGISTER(trace_tern_down, lib.tern.peer.down)
RTE_TRACE_POINT_REGISTER(trace_tern_resend, lib.tern.peer.resend)
