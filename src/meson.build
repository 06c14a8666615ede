public_headers = include_directories('../include')
private_headers = include_directories('.')

library_dependencies = [
  dpdk,
  compiler.find_library('rte_net_ring'),
  dependency('libibverbs', include_type: 'system'),
  dependency('librdmacm', include_type: 'system'),
  dependency('libisal'),
  dependency('libsodium'),
  dependency('libcrypto', version: '>= 3.0'),
  compiler.find_library('IPSec_MB'),
  fmt,
  threads,
]

# Used from its headers alone, so that programs need not link it.
compiler.has_header('toml++/toml.h', required: true)

# The fast path crosses many small files, so a release build optimises them as one, once, into an
# ordinary object file. Programs that link it need no link-time optimisation of their own.
as_one = get_option('optimization') == '3' and compiler.get_id() == 'gcc'
whole_program = as_one ? ['-flto'] : []

# rte_hash_crc makes unaligned loads on purpose.
crc = static_library(
  'crc',
  'proto/wire/crc32c.cpp',
  cpp_args: ['-fno-sanitize=alignment', whole_program],
  include_directories: [public_headers, private_headers],
  dependencies: library_dependencies,
)

trace_points = static_library(
  'trace_points',
  'lcore/monitor/trace_points.c',
  c_args: ['-D_GNU_SOURCE', '-DALLOW_EXPERIMENTAL_API'],
  include_directories: private_headers,
  dependencies: dpdk,
)

# What no message passes through.
sidelines = static_library(
  'sidelines',
  'lcore/config.cpp',
  'lcore/config_sources.cpp',
  'lcore/eal.cpp',
  'lcore/monitor/inspect.cpp',
  'lcore/monitor/link_rows.cpp',
  'lcore/monitor/page.cpp',
  'lcore/monitor/registry.cpp',
  'lcore/monitor/telemetry.cpp',
  'lcore/monitor/tracing.cpp',
  'lcore/monitor/worker_rows.cpp',
  'lcore/names.cpp',
  'lcore/quantity.cpp',
  'lcore/ring_port_pair.cpp',
  'lcore/runtime_folder.cpp',
  'lcore/secret.cpp',
  'lcore/settings.cpp',
  'mempool/census.cpp',
  'pmd_glue/capture.cpp',
  'pmd_glue/log.cpp',
  'pmd_glue/option_list.cpp',
  'pmd_glue/pcapng.cpp',
  'pmd_glue/spelling.cpp',
  cpp_pch: '../pch/library.hpp',
  include_directories: [public_headers, private_headers],
  dependencies: library_dependencies,
  override_options: as_one ? ['optimization=1'] : [],
)

parts = static_library(
  'parts',
  'lcore/baton.cpp',
  'lcore/c_api/operations.cpp',
  'lcore/c_api/setup.cpp',
  'lcore/caretaker.cpp',
  'lcore/context.cpp',
  'lcore/dispatcher.cpp',
  'lcore/doorbell.cpp',
  'lcore/engine.cpp',
  'lcore/engine_lcore.cpp',
  'lcore/engine_monitoring.cpp',
  'lcore/idler.cpp',
  'lcore/inline_access.cpp',
  'lcore/mailbox.cpp',
  'lcore/registered_memory.cpp',
  'lcore/site.cpp',
  'lcore/station.cpp',
  'lcore/worker.cpp',
  'lcore/worker_bursts.cpp',
  'lcore/worker_operations.cpp',
  'mempool/attachments.cpp',
  'mempool/mbuf.cpp',
  'mempool/poison.cpp',
  'mempool/region.cpp',
  'pmd_glue/ethdev/discovery.cpp',
  'pmd_glue/ethdev/dma.cpp',
  'pmd_glue/ethdev/driver.cpp',
  'pmd_glue/ethdev/ethdev_link.cpp',
  'pmd_glue/ethdev/ethdev_queue.cpp',
  'pmd_glue/ethdev/exchange.cpp',
  'pmd_glue/ethdev/kernel_interface.cpp',
  'pmd_glue/ethdev/neighbours.cpp',
  'pmd_glue/ethdev/packet.cpp',
  'pmd_glue/ethdev/port.cpp',
  'pmd_glue/ethdev/steering.cpp',
  'pmd_glue/ethdev/transmitter.cpp',
  'pmd_glue/faulty_queue.cpp',
  'pmd_glue/ip.cpp',
  'pmd_glue/kernel_neighbours.cpp',
  'pmd_glue/link.cpp',
  'pmd_glue/udp_link.cpp',
  'pmd_glue/udp_socket.cpp',
  'pmd_glue/verbs/device.cpp',
  'pmd_glue/verbs/directory.cpp',
  'pmd_glue/verbs/queue_pair.cpp',
  'pmd_glue/verbs/verbs_link.cpp',
  'proto/messaging/credit_ledger.cpp',
  'proto/messaging/cursor.cpp',
  'proto/messaging/endpoint.cpp',
  'proto/messaging/endpoint_events.cpp',
  'proto/messaging/flusher.cpp',
  'proto/messaging/handlers.cpp',
  'proto/messaging/intake.cpp',
  'proto/messaging/lender.cpp',
  'proto/messaging/matching.cpp',
  'proto/messaging/operations.cpp',
  'proto/messaging/peer_events.cpp',
  'proto/messaging/peer_report.cpp',
  'proto/messaging/puller.cpp',
  'proto/messaging/record_store.cpp',
  'proto/messaging/remote_memory.cpp',
  'proto/messaging/sender.cpp',
  'proto/messaging/sender_records.cpp',
  'proto/messaging/sequencer.cpp',
  'proto/messaging/shallows.cpp',
  'proto/messaging/stash.cpp',
  'proto/messaging/stream_reader.cpp',
  'proto/messaging/tags.cpp',
  'proto/transport/congestion.cpp',
  'proto/transport/connection.cpp',
  'proto/transport/connection_congestion.cpp',
  'proto/transport/connection_life.cpp',
  'proto/transport/connection_paths.cpp',
  'proto/transport/connection_report.cpp',
  'proto/transport/host.cpp',
  'proto/transport/host_control.cpp',
  'proto/transport/mtu_search.cpp',
  'proto/transport/paths.cpp',
  'proto/transport/peer_table.cpp',
  'proto/transport/rails.cpp',
  'proto/transport/reassembly.cpp',
  'proto/transport/receive_window.cpp',
  'proto/transport/rivalry.cpp',
  'proto/transport/scheduler.cpp',
  'proto/transport/sealer.cpp',
  'proto/transport/send_window.cpp',
  'proto/transport/timer_heap.cpp',
  'proto/transport/transport.cpp',
  'proto/transport/transport_handshake.cpp',
  'proto/wire/cipher.cpp',
  'proto/wire/greeting.cpp',
  'proto/wire/keys.cpp',
  cpp_pch: '../pch/library.hpp',
  cpp_args: whole_program,
  include_directories: [public_headers, private_headers],
  dependencies: library_dependencies,
)

objects = []
foreach library : [crc, trace_points, sidelines, parts]
  objects += library.extract_all_objects(recursive: false)
endforeach
if as_one
  merge = ['-r', '-flto=auto', '-flinker-output=nolto-rel', '-g', '-o', '@OUTPUT@', '@INPUT@']
  merged = custom_target(input: objects, output: 'tern.o', command: compiler.cmd_array() + merge)
  contents = {'sources': merged}
else
  contents = {'objects': objects}
endif
contents += {'dependencies': library_dependencies, 'install': not meson.is_subproject()}
libtern = static_library('tern', kwargs: contents)

if not meson.is_subproject()
  libtern_shared = shared_library(
    'tern',
    kwargs: contents,
    version: meson.project_version(),
    link_language: 'cpp',
    link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    link_depends: 'exports.map',
  )
  pkgconfig = import('pkgconfig')
  description = 'Reliable messages over DPDK, verbs and UDP'
  # Naming DPDK here, even privately, would force its -march on every program.
  pkgconfig.generate(name: 'tern', description: description, libraries: '-L${libdir} -ltern')
  pkgconfig.generate(
    name: 'tern-static',
    description: description,
    requires: ['libdpdk', 'libibverbs', 'librdmacm', 'libisal', 'libsodium', 'libcrypto', 'fmt'],
    libraries: '${libdir}/libtern.a -lrte_net_ring -lIPSec_MB -lstdc++ -lm',
  )
endif

# Programs see the public headers alone; tests see everything.
tern_dep = declare_dependency(link_with: libtern, include_directories: public_headers)
meson.override_dependency('tern', tern_dep)
tern_internals = declare_dependency(
  include_directories: private_headers,
  dependencies: [tern_dep, library_dependencies],
)
