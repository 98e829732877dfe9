sodium = dependency('libsodium', include_type: 'system')

link_lib = static_library('fanwire-link',
  'acceptor.cpp',
  'aead.cpp',
  'asks.cpp',
  'cipher.cpp',
  'codec.cpp',
  'congestion.cpp',
  'handshake.cpp',
  'items.cpp',
  'ledger.cpp',
  'outbox.cpp',
  'receiver.cpp',
  'receiver_handshake.cpp',
  'secret.cpp',
  'sender.cpp',
  'sender_feedback.cpp',
  'unpacker.cpp',
  'window.cpp',
  dependencies: [port_dep, fmt, sodium, dependency('absl_strings', include_type: 'system')])
link_dep = declare_dependency(link_with: link_lib, dependencies: port_dep)
