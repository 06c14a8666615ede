examples = [
  executable('hello', 'hello.cpp', dependencies: tern_dep),
  executable('hello-c', 'hello.c', dependencies: tern_dep, link_language: 'cpp'),
  executable('forwarder', 'forwarder.c', dependencies: [tern_dep, dpdk], c_args: '-D_GNU_SOURCE', link_language: 'cpp'),
  executable('key-value', 'key_value.cpp', dependencies: tern_dep),
  executable('halo', 'halo.cpp', dependencies: [tern_dep, threads]),
]
